import csv
import json

import pytest

from bidproof import Invalid
from bidproof.sheets.writing import check_destination, open_results


@pytest.fixture
def as_table(tmp_path):
    def as_table(*results, separator=","):
        with open_results(str(tmp_path / "out.csv"), separator) as write:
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
