import io
import re
from datetime import date, datetime, time, timedelta
from zipfile import ZipFile

import openpyxl
import pytest

from bidproof import Invalid
from bidproof.sheets.formats import open_rows
from bidproof.sheets.rows import Hints

TABLE = [["id", "text"], [1, "a"], [2, "b"]]


def workbook(**sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return book


@pytest.fixture
def read(tmp_path):
    def read(book, **hints):
        book.save(tmp_path / "book.xlsx")
        with open_rows(str(tmp_path / "book.xlsx"), Hints(**hints)) as contents:
            return list(contents.rows)

    return read


def test_cells_become_the_text_that_a_csv_would_hold(read):
    cells = ["007", 42, 0.1 + 0.2, True, date(2030, 1, 31), datetime(2030, 1, 31, 9, 30), 501]
    book = workbook(data=[list("abcdefgh"), cells])
    book["data"]["G2"].number_format = "00000"
    [row] = read(book)
    expected = ["007", "42", "0.3", "TRUE", "2030-01-31", "2030-01-31 09:30:00", "00501", ""]
    assert list(row.value.values()) == expected


def test_times_and_the_dates_of_a_workbook_that_counts_from_1904_are_read_as_shown(read):
    cells = [date(2030, 1, 31), time(9, 30), timedelta(hours=30)]
    book = workbook(data=[list("abc"), cells])
    book.epoch = openpyxl.utils.datetime.MAC_EPOCH
    [row] = read(book)
    assert list(row.value.values()) == ["2030-01-31", "09:30:00", "1 day, 6:00:00"]


def test_a_table_is_found_below_a_title_and_beside_an_empty_column(read):
    book = workbook(data=[["Tickets"], [], *([None, *row] for row in TABLE)])
    assert read(book) == [(4, {"id": "1", "text": "a"}), (5, {"id": "2", "text": "b"})]


def test_a_sheet_with_one_line_or_a_later_one_with_a_few_is_passed_over(read):
    assert len(read(workbook(data=TABLE, notes=[["Read me"], ["first"]]))) == 2
    assert len(read(workbook(notes=[["Read me"]], data=TABLE))) == 2


def test_one_column_is_a_table_too_and_is_not_passed_over_for_a_legend(read):
    book = workbook(data=[["text"], *[["hello"]] * 20], legend=[["a", "good"], ["b", "bad"]])
    with pytest.raises(Invalid, match="--sheet"):
        read(book)
    assert len(read(book, sheet="data")) == 20


def test_a_column_of_notes_without_a_name_does_not_make_the_header_a_title(read):
    with pytest.raises(Invalid, match="line 2: column 2 holds 'odd', but has no name"):
        read(workbook(data=[["text"], ["first", "odd"], ["second", "even"]]))


@pytest.mark.parametrize(
    ("saved", "text"),
    [
        ("banner_x1080_v2.png", "banner_x1080_v2.png"),
        ("First_x0020_Name", "First_x0020_Name"),
        ("a_xD800_b", "a_xD800_b"),
        ("banner_x005F_x1080_v2.png", "banner_x1080_v2.png"),
        ("a_x000d_b_xD83D__xDE00_", "a\rb\N{GRINNING FACE}"),
    ],
)
def test_text_that_only_looks_like_an_escape_is_unchanged(read, saved, text):
    assert read(workbook(data=[["a"], [saved]])) == [(2, {"a": text})]


@pytest.mark.parametrize(
    ("number", "code", "text"),
    [
        (5011234, "00000-0000", "00501-1234"),
        (12345678, r"000\-00\-0000", "012-34-5678"),
        (501, r"[<=99999]00000;00000\-0000", "00501"),
        (5011234, r"[<=99999]00000;00000\-0000", "00501-1234"),
        (2125550100, r"[<=9999999]###\-####;\(###\)\ ###\-####", "(212) 555-0100"),
        (7, '"INV-"0000', "INV-0007"),
        (123456, "[$-409]000;@", "123456"),
        (1234, "#,##0.00", "1234"),
        (1234, r"#\ ##0", "1234"),
        (12, '0" kg"', "12"),
        (1.5, "000", "1.5"),
        (47514, 'yyyy"年"m"月"d"日"', "2030-01-31"),
    ],
)
def test_a_code_is_read_as_shown_and_an_amount_as_its_number(read, number, code, text):
    book = workbook(data=[["a"], [number]])
    book["data"]["A2"].number_format = code
    assert read(book) == [(2, {"a": text})]


def edited(book, path, part, old, new):
    """Saves what openpyxl itself cannot write, and gives its values."""
    book.save(saved := io.BytesIO())
    with ZipFile(saved) as before, ZipFile(path, "w") as after:
        assert re.search(old, before.read(part).decode())
        for name in before.namelist():
            xml = before.read(name).decode()
            after.writestr(name, re.sub(old, new, xml) if name == part else xml)
    with open_rows(str(path), Hints()) as contents:
        return [row.value for row in contents.rows]


@pytest.mark.parametrize("id", [27, 31, 36, 55, 58, 81])
def test_the_built_in_dates_of_asian_editions_are_dates(tmp_path, id):
    book = workbook(data=[["a"], [47514]])
    book["data"]["A2"].number_format = "0.00"
    edit = ("xl/styles.xml", 'numFmtId="2"', f'numFmtId="{id}"')
    assert edited(book, tmp_path / "a.xlsx", *edit) == [{"a": "2030-01-31"}]


@pytest.mark.parametrize(
    ("cell", "awaits_calculation", "text"),
    [
        ("><f>1-1</f><v/>", True, None),
        ("><f>1-1</f>", False, None),
        ("><f>1-1</f><v>0</v>", True, None),
        ("><f>1-1</f><v>0</v>", False, "0"),
        ("><f>1+1</f><v>2</v>", True, "2"),
        (' t="str"><f>""</f><v></v>', False, ""),
    ],
)
def test_a_formula_needs_a_value_that_was_calculated(tmp_path, cell, awaits_calculation, text):
    book = workbook(data=[["a", "b"], ["x", "=1"]])
    book.calculation.fullCalcOnLoad = awaits_calculation
    edit = ("xl/worksheets/sheet2.xml", '<c r="B2".*?</c>', f'<c r="B2"{cell}</c>')
    if text is None:
        with pytest.raises(Invalid, match="line 2: the formula in B2 has never been calculated"):
            edited(book, tmp_path / "a.xlsx", *edit)
    else:
        assert edited(book, tmp_path / "a.xlsx", *edit) == [{"a": "x", "b": text}]


def test_hidden_rows_are_read_and_pointed_out(tmp_path):
    book = workbook(data=TABLE)
    book["data"].row_dimensions[3].hidden = True
    book.save(tmp_path / "book.xlsx")
    with open_rows(str(tmp_path / "book.xlsx"), Hints()) as contents:
        assert len(list(contents.rows)) == 2
    [note] = contents.notes
    assert "1 hidden row too, from line 3" in note


def test_two_tables_need_a_choice(read):
    book = workbook(march=TABLE, april=TABLE[:2])
    with pytest.raises(Invalid, match="'march', 'april' with --sheet"):
        read(book)
    assert len(read(book, sheet="april")) == 1
    with pytest.raises(Invalid, match="no sheet 'may'"):
        read(book, sheet="may")


@pytest.mark.parametrize(
    ("name", "message"), [("a.xlsx", "not a readable .xlsx"), ("a.xls", "save it as .xlsx or CSV")]
)
def test_what_is_not_a_workbook_is_refused(tmp_path, name, message):
    (tmp_path / name).write_text("id,text\n")
    with pytest.raises(Invalid, match=message), open_rows(str(tmp_path / name), Hints()):
        pass
