"""Whatever a file holds, it is read in flat memory or refused before it fills the memory."""

import csv
import io
import os
import tracemalloc
import zipfile
from contextlib import contextmanager

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bidproof import Invalid
from bidproof.protocol.limits import MIB
from bidproof.sheets import delimited
from bidproof.sheets.formats import open_rows
from bidproof.sheets.results import open_results
from bidproof.sheets.rows import Hints
from bidproof_cli.batches.submit import prepare
from bidproof_cli.common.documents import read_bytes
from bidproof_gateway.console import spreadsheets

MAIN = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
TEXTS_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.sharedStrings+xml"
HEADER = '<row r="1"><c r="A1" t="inlineStr"><is><t>a</t></is></c></row>'
ROW = '<row r="2"><c r="A2"><v>1</v></c></row>'


@contextmanager
def within(mebibytes):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < mebibytes * MIB
    finally:
        tracemalloc.stop()


def count(path):
    with open_rows(str(path), Hints()) as contents:
        return sum(1 for _ in contents.rows)


def values(path):
    with open_rows(str(path), Hints()) as contents:
        return [row.value for row in contents.rows]


@pytest.fixture
def written(tmp_path):
    def written(name, text):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return written


@pytest.fixture
def book(tmp_path):
    """A workbook with these rows below its header, and these parts in place of the usual ones."""
    usual = io.BytesIO()
    openpyxl.Workbook().save(usual)

    def book(rows=ROW, texts="", method=zipfile.ZIP_DEFLATED, parts=()):
        with zipfile.ZipFile(usual) as old:
            whole = {name: old.read(name).decode() for name in old.namelist()}
        whole["[Content_Types].xml"] = whole["[Content_Types].xml"].replace(
            "</Types>",
            f'<Override PartName="/xl/sharedStrings.xml" ContentType="{TEXTS_TYPE}"/></Types>',
        )
        whole["xl/sharedStrings.xml"] = f'<sst xmlns="{MAIN}">{texts}</sst>'
        whole["xl/worksheets/sheet1.xml"] = (
            f'<worksheet xmlns="{MAIN}"><sheetData>{HEADER}{rows}</sheetData></worksheet>'
        )
        with zipfile.ZipFile(tmp_path / "book.xlsx", "w", method) as new:
            for name, xml in (whole | dict(parts)).items():
                new.writestr(name, xml)
        return tmp_path / "book.xlsx"

    return book


@pytest.mark.parametrize(("start", "line"), [("", 1), ("a\n1\n", 3), ('a\n"\n', 2)])
def test_a_line_without_end_is_refused_at_its_start(written, start, line):
    os.truncate(path := written("a.csv", start), 200 * MIB)
    with within(30), pytest.raises(Invalid, match=f"line {line}: .* limit of 5 MiB"):
        count(path)


@pytest.mark.parametrize(
    ("start", "cell", "line"),
    [("a,b\n", "ab,", 2), ("", "ab;", 1), ("a,b\n", '"\n",' + "ab," * 999, 2)],
    ids=["row", "header", "over many lines"],
)
def test_a_million_cells_are_refused_before_they_are_made(written, start, cell, line):
    path = written("a.csv", start + cell * (3 * MIB // len(cell)))
    with within(30), pytest.raises(Invalid, match=f"line {line}: .* 100,000 cells"):
        count(path)


@given(st.lists(st.text('a,"\n ', max_size=6), min_size=1, max_size=8))
def test_only_separators_outside_quotes_count_toward_the_limit_of_cells(cells):
    text = io.StringIO(newline="")
    names = [f"n{place}" for place in range(len(cells) + 1)]
    csv.writer(text).writerows([names, ["x", *cells]])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "MAX_COLUMNS", len(names))
        [row] = delimited.read_delimited(text, Hints(separator=",", header_line=1)).rows
    assert list(row.value.values()) == ["x", *cells]


def test_large_rows_are_not_all_held_to_find_the_header(written):
    path = written("a.csv", "a,b\n" + f"1,{'x' * (MIB // 3)}\n" * 90)
    with within(20):
        assert count(path) == 90


def test_rows_as_large_as_an_input_may_be_are_read(written):
    text = "x," * (2 * MIB - 20)
    assert values(written("a.csv", f'a,b\n1,"{text}"\n')) == [{"a": "1", "b": text}]
    escaped = "\\u00e9" * (2 * MIB - 20)
    assert values(written("a.jsonl", f'{{"a":{" " * MIB}"{escaped}"}}')) == [
        {"a": "é" * (2 * MIB - 20)}
    ]


@pytest.mark.parametrize(
    ("start", "filler", "message"),
    [('"', "x", "limit of 5 MiB"), ("1.", "1", "limit of 5 MiB"), ("{,", " ", "line 2: not valid")],
)
def test_json_is_not_read_far_past_its_limit_or_a_fault(written, start, filler, message):
    path = written("a.jsonl", "1\n" + start + filler * 20 * MIB)
    with within(20), pytest.raises(Invalid, match=message):
        count(path)


def test_white_space_is_skipped_between_rows_and_limited_within_one(written):
    path = written("a.jsonl", "1\n" + " " * 34 * MIB + "2")
    with within(2):
        assert count(path) == 2
    with pytest.raises(Invalid, match="32 with white space"):
        count(written("a.jsonl", "{" + " " * 34 * MIB + "}"))


def test_a_whole_task_cannot_have_a_million_faults_listed(written):
    path = written("a.jsonl", '{"capability": "c", "needs": [' + "true," * 200_000 + "true]}")
    with within(20), pytest.raises(Invalid, match=r"line 1: .* 512 KiB"):
        prepare({"file": str(path)})


def test_a_file_that_is_read_whole_has_a_limit(written):
    with pytest.raises(Invalid, match="limit of 1 MiB"):
        read_bytes("/dev/zero", MIB)
    options = {"file": str(written("a.json", "[1]")), "capability": "c"}
    with pytest.raises(Invalid, match=r"--output-schema: .* limit of 1 MiB"):
        prepare(options | {"output_schema": str(written("schema", "{}" + " " * MIB))})


def test_empty_formatted_rows_take_no_memory(book):
    path = book(ROW + "".join(f'<row r="{n}" ht="9" customHeight="1"/>' for n in range(3, 20_000)))
    with within(3):
        assert count(path) == 1


def test_cells_far_to_the_right_and_far_down_cost_no_more_than_near_ones(book):
    right = (f'<row><c><v>{n}</v></c><c r="XFD{n}" s="0"/></row>' for n in range(2, 120))
    path = book("".join(right) + '<row r="1000000"><c r="A1000000"><v>7</v></c></row>')
    with within(8):
        *near, far = values(path)
    assert (len(near), far) == (118, {"a": "7"})


def test_shared_texts_are_kept_on_disk(book):
    texts = "".join(f"<si><t>{n:2000}</t></si>" for n in range(5000))
    path = book('<row><c t="s"><v>4999</v></c></row>', texts)
    with within(3):
        assert values(path) == [{"a": f"{4999:2000}"}]


def test_a_shared_text_joins_its_runs_and_is_unescaped_once(book):
    runs = "<r><t>a_x000D_</t></r><r><t>b_x005F_x1080_</t></r><rPh sb='0' eb='1'><t>no</t></rPh>"
    path = book('<row><c t="s"><v>0</v></c></row>', f"<si>{runs}</si>")
    assert values(path) == [{"a": "a\rb_x1080_"}]


def styles(xml):
    return {"parts": {"xl/styles.xml": xml}}


HOSTILE = {
    "unpacks to 65 MiB": lambda: {"parts": {"xl/theme/theme1.xml": " " * 65 * MIB}},
    "a text or a tag of over 5 MiB": lambda: {"rows": f'<row a="{"x" * 6 * MIB}"/>'},
    "a text of over 5 MiB": lambda: {"texts": f"<si>{f'<r><t>{0:1000000}</t></r>' * 6}</si>"},
    "line 2: this row passes": lambda: {
        "rows": "<row>" + '<c t="s"><v>0</v></c>' * 100 + "</row>",
        "texts": f"<si><t>{'x' * MIB}</t></si>",
    },
    "nested too deeply": lambda: {"rows": "<a>" * 100 + "</a>" * 100},
    "too many kinds of tags": lambda: {"rows": "".join(f"<a{n}/>" for n in range(5000))},
    "declares entities": lambda: styles('<!DOCTYPE a [<!ENTITY b "c">]><styleSheet/>'),
    "too many parts": lambda: {"parts": {f"{n:60000}": "" for n in range(80)}},
    "unknown method": lambda: {"method": zipfile.ZIP_BZIP2},
    "out of order": lambda: {"rows": ROW * 2},
}


@pytest.mark.parametrize("message", HOSTILE)
def test_a_workbook_that_no_spreadsheet_would_save_is_refused_in_little_memory(book, message):
    path = book(**HOSTILE[message]())
    with within(30), pytest.raises(Invalid, match=message):
        count(path)


def test_more_styles_than_excel_allows_are_refused(book):
    path = book(**styles(f"<styleSheet><cellXfs>{'<xf/>' * 100_001}</cellXfs></styleSheet>"))
    with pytest.raises(Invalid, match="more than 100,000"):
        count(path)


def test_an_upload_is_not_held_in_memory_and_what_it_grows_to_is_limited(written, monkeypatch):
    def upload(rows):
        path = written("a.csv", f"{'name' * 25_000}\n" + "x\n" * rows)
        with spreadsheets.read_upload(
            path, "a", Hints(), {"capability": "c"}, spreadsheets.Notes()
        ):
            pass

    monkeypatch.setattr(spreadsheets, "_MAX_INPUT_BYTES", 20 * MIB)
    with within(5):
        upload(200)
    with pytest.raises(Invalid, match="20 MiB of inputs"):
        upload(220)


def test_one_large_row_group_of_parquet_is_read_a_little_at_a_time(tmp_path):
    pq.write_table(pa.table({"a": [f"{n:4000}" for n in range(5000)]}), tmp_path / "a.parquet")
    with within(8):
        assert count(tmp_path / "a.parquet") == 5000


def test_the_differing_keys_of_outputs_are_not_kept_in_memory(tmp_path):
    with within(2), open_results(str(tmp_path / "out.csv")) as write:
        for row in range(500):
            write({"output": {f"{row} {key:100}": 1 for key in range(100)}})
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
        assert next(csv.reader(file)) == ["output"]
