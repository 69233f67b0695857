from datetime import date, datetime, time, timedelta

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


def test_a_sheet_of_notes_is_passed_over(read):
    assert len(read(workbook(notes=[["Read me"], ["first"]], data=TABLE))) == 2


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
