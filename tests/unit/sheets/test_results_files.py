import csv
import json
import os
import stat
import sys

import pyarrow.parquet as pq
import pytest

from bidproof.errors import Invalid, SetupError
from bidproof.sheets.formats import open_rows
from bidproof.sheets.results import check_destination, open_results
from bidproof.sheets.rows import Hints


@pytest.fixture
def as_table(tmp_path):
    def as_table(*results, separator=",", columns=()):
        with open_results(str(tmp_path / "out.csv"), separator, columns) as write:
            for result in results:
                write({"id": "t", "status": "accepted", **result})
        with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file, delimiter=separator))

    return as_table


def test_a_table_keeps_the_input_columns_and_adds_those_of_every_output(as_table):
    first, second = as_table(
        {"input": {"z": "007", "a": "two\nlines"}, "output": {"label": "é"}},
        {"input": {"z": "2", "a": ""}, "output": {"tags": ["x"], "n": 2**64}},
        separator=";",
    )
    assert list(first)[:7] == ["z", "a", "label", "tags", "n", "id", "status"]
    assert (first["z"], first["a"], first["label"]) == ("007", "two\nlines", "é")
    assert (second["label"], second["tags"], second["n"]) == ("", '["x"]', str(2**64))


@pytest.mark.parametrize(
    ("inputs", "order"),
    [
        (["ac", "abc"], "abc"),
        (["c", "b", "a", "abc"], "abc"),
        (["ab", "ac"], "abc"),
        (["bd", "abd", "bcd"], "abcd"),
        (["ab", "ba", "c"], "abc"),
    ],
)
def test_columns_keep_their_order_though_the_first_rows_lack_some(as_table, inputs, order):
    rows = as_table(*({"input": dict.fromkeys(keys, 1)} for keys in inputs))
    assert list(rows[0])[: len(order)] == list(order)


def test_columns_that_are_given_come_in_that_order(as_table):
    [row] = as_table({"input": {"a": 1, "z": 2}}, columns=["z", "empty", "a"])
    assert list(row.items())[:3] == [("z", "2"), ("empty", ""), ("a", "1")]


@pytest.mark.parametrize(("part", "count"), [("output", 200), ("input", 1002)])
def test_values_with_too_many_differing_keys_share_one_column(as_table, part, count):
    values = [{"label": "x", f"word{n}": n} for n in range(count)]
    assert f"word{count - 2}" in as_table(*({part: value} for value in values[:-1]))[0]
    rows = as_table(*({part: value} for value in values), {})
    assert list(rows[0])[:3] == ["label", part, "id"]
    assert [json.loads(row[part]) for row in rows[:-1]] == values


def test_a_wide_input_keeps_all_its_columns_but_a_wide_output_does_not(as_table):
    wide = {f"c{n}": "x" for n in range(3000)}
    [row] = as_table({"input": wide, "output": wide})
    assert list(row)[:3002] == [*wide, "output", "id"]


@pytest.mark.parametrize(
    ("cells", "type", "written"),
    [
        (["=1", None], "string", None),
        ([True, None], "bool", None),
        ([2**62, None], "int64", None),
        ([1, 0.5], "double", None),
        ([["a"], [], None], "list<element: string>", None),
        ([[1, None], [0.5]], "list<element: double>", None),
        ([None], "string", None),
        ([2**62 + 1, 0.5], "string", [str(2**62 + 1), "0.5"]),
        ([2**64], "string", [str(2**64)]),
        ([True, 1, "é", None], "string", ["true", "1", "é", None]),
        ([["a"], "a"], "string", ['["a"]', "a"]),
        ([{"a": 1}, [[1]]], "string", ['{"a": 1}', "[[1]]"]),
    ],
)
def test_a_parquet_column_has_the_type_that_fits_all_its_values(tmp_path, cells, type, written):
    save(tmp_path / "out.parquet", *({"x": cell} for cell in cells))
    column = pq.read_table(tmp_path / "out.parquet")["x"]
    assert (str(column.type), column.to_pylist()) == (type, written or cells)


def test_parquet_without_its_library_says_what_to_install_before_any_work(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    monkeypatch.delitem(sys.modules, "bidproof.sheets.parquet", raising=False)
    (path := tmp_path / "a.parquet").touch()
    with pytest.raises(SetupError, match=r"bidproof\[parquet\]"):
        check_destination(str(path), "in.csv")
    with pytest.raises(SetupError, match=r"bidproof\[parquet\]"), open_rows(str(path), Hints()):
        pass


def test_no_column_overwrites_another(as_table):
    [row] = as_table({"input": {"id": "mine"}, "output": {"id": "theirs", "status": "forged"}})
    assert (row["id"], row["task.id"], row["output.id"]) == ("mine", "t", "theirs")
    assert (row["status"], row["output.status"]) == ("accepted", "forged")


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-1+2", "@SUM(A1)", "\t=1", "\r=1", "  =1"])
def test_no_cell_or_column_name_can_become_a_formula(as_table, text):
    [row] = as_table({"input": text, "output": {text: text}})
    assert row["input"] == row[f"'{text}"] == f"'{text}"


def test_a_negative_number_stays_a_number(as_table):
    [row] = as_table({"input": "-1,50", "output": -2.5e-9})
    assert (row["input"], row["output"]) == ("-1,50", "-2.5e-09")


def test_a_failure_reads_as_a_sentence(as_table):
    [row] = as_table({"error": {"failure_class": "timeout", "message": "too slow"}})
    assert row["error"] == "timeout: too slow"


def test_a_line_of_json_is_exact_and_holds_nothing_that_a_terminal_obeys(tmp_path):
    result = {"output": ["é\x1b[2J\x7f\x9b\u2028\u202e", 2**64]}
    with open_results(str(tmp_path / "out.jsonl")) as write:
        write(result)
    line = (tmp_path / "out.jsonl").read_text(encoding="utf-8")
    assert json.loads(line) == result
    assert line.removesuffix("\n").isprintable()


@pytest.mark.parametrize(
    ("out", "message"),
    [
        ("link.csv", "the file of tasks itself"),
        ("missing/out.csv", "cannot be written"),
        (".", "cannot be written"),
        ("out.xlsx", "written as .csv"),
    ],
)
def test_a_destination_that_would_fail_is_refused_at_once(tmp_path, out, message):
    (tmp_path / "in.csv").write_text("a\n1\n")
    (tmp_path / "link.csv").symlink_to("in.csv")
    with pytest.raises(Invalid, match=message):
        check_destination(str(tmp_path / out), str(tmp_path / "in.csv"))


def test_checking_a_destination_changes_no_file(tmp_path):
    (tmp_path / "old.csv").write_text("kept")
    for name in ("old.csv", "new.csv"):
        check_destination(str(tmp_path / name), "in.csv")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"old.csv": "kept"}


def save(path, *outputs):
    check_destination(str(path), "in.csv")
    with open_results(str(path)) as write:
        for output in outputs:
            write({"output": output})


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.jsonl"])
def test_the_last_good_file_stands_until_the_new_one_is_whole(tmp_path, name):
    def files():
        return {path.name: path.read_text() for path in tmp_path.iterdir()}

    (tmp_path / name).write_text("good")
    with pytest.raises(KeyboardInterrupt), open_results(str(tmp_path / name)) as write:
        write({"output": "half"})
        assert files() == {name: "good"}  # which is all that a kill would leave
        raise KeyboardInterrupt
    assert files() == {name: "good"}
    save(tmp_path / name, "whole")
    [text] = files().values()
    assert "whole" in text


def test_a_replaced_file_keeps_its_link_its_owner_and_its_permissions(tmp_path):
    real, link = tmp_path / "real", tmp_path / "out.jsonl"
    link.symlink_to("real")
    save(link, 1)
    (tmp_path / "usual").touch()
    assert real.stat().st_mode == (tmp_path / "usual").stat().st_mode

    owner = (1234, 5678) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    os.chown(real, *owner)
    os.utime(real, (0, 0))
    real.chmod(0o640)
    save(link, 2)
    assert link.is_symlink()
    assert real.read_text() == '{"output": 2}\n'
    assert (real.stat().st_uid, real.stat().st_gid) == owner
    assert stat.S_IMODE(real.stat().st_mode) == 0o640
    assert real.stat().st_mtime > 0


def test_a_pipe_gets_each_result_as_it_comes(tmp_path):
    os.mkfifo(pipe := tmp_path / "out.jsonl")
    check_destination(str(pipe), "in.csv")
    reading = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    with open_results(str(pipe)) as write:
        write({"output": 1})
        assert os.read(reading, 100) == b'{"output": 1}\n'
    os.close(reading)
    assert pipe.is_fifo()


def test_a_file_that_the_shell_has_opened_is_added_to_and_not_replaced(tmp_path):
    with (tmp_path / "log").open("a") as log:
        print("before", file=log, flush=True)
        (tmp_path / "stdout").symlink_to(f"/dev/fd/{log.fileno()}")
        save(tmp_path / "stdout", 1)
        print("after", file=log)
    assert (tmp_path / "log").read_text() == 'before\n{"output": 1}\nafter\n'
