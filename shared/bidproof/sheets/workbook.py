"""Reads a sheet of an .xlsx workbook. Cells become text, so handlers see what a CSV gives."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import BinaryIO

from bidproof.common.text import shortened
from bidproof.errors import BidproofError, Invalid
from bidproof.sheets.archive import Archive
from bidproof.sheets.rows import Contents, Hints
from bidproof.sheets.scratch import scratch_database, using_scratch_databases
from bidproof.sheets.table import Record, find_header, named_rows, sampled
from bidproof.sheets.xlsx import Sheet, StoredRow, Workbook


@contextmanager
def open_workbook(data: BinaryIO, hints: Hints, max_unpacked_bytes: int) -> Iterator[Contents]:
    with closing(scratch_database()) as scratch:
        with _damage_reported():
            book = Workbook(Archive(data, max_unpacked_bytes), scratch)
        notes: list[str] = []
        sheet = _choose_sheet(book, hints.sheet, notes)
        sample = _sample(book, sheet, hints.header_line or 1)
        header = find_header(sample, hints.header_line)
        rows = named_rows(_filled_records(book, sheet), header, sample, notes, is_sheet=True)
        yield Contents(rows, is_table=True, notes=notes)


def _choose_sheet(book: Workbook, wanted: str | None, notes: list[str]) -> Sheet:
    titles = shortened(", ".join(repr(sheet.title) for sheet in book.sheets), 1000)
    if wanted is not None:
        for sheet in book.sheets:
            if sheet.title == wanted:
                return sheet
        raise Invalid(f"there is no sheet {wanted!r}; the sheets are {titles}")
    widths = {
        sheet: [len(record.filled) for record in _sample(book, sheet, 1)]
        for sheet in book.sheets
        if sheet.is_visible
    }
    used = [sheet for sheet in widths if any(widths[sheet])]
    if not used:
        raise Invalid("there are no rows")
    if len(used) == 1:
        return used[0]
    tables = [sheet for sheet in used if sum(width > 1 for width in widths[sheet]) > 1]
    if len(tables) != 1:
        raise Invalid(f"several sheets hold data; choose one of {titles} with --sheet")
    notes.append(f"read the sheet {tables[0].title!r}. --sheet chooses another")
    return tables[0]


def _sample(book: Workbook, sheet: Sheet, first_row: int) -> list[Record]:
    """With its empty rows and cells, which are part of the layout."""

    def records() -> Iterator[Record]:
        following = first_row
        for number, cells in _rows(book, sheet):
            yield from (Record(empty, []) for empty in range(following, number))
            if number >= first_row:
                yield _record(number, cells)
                following = number + 1

    return list(sampled(records()))


def _filled_records(book: Workbook, sheet: Sheet) -> Iterator[Record]:
    for number, cells in _rows(book, sheet):
        if filled := {place: text for place, text in cells.items() if text}:
            yield _record(number, filled)


def _record(number: int, cells: dict[int, str]) -> Record:
    return Record(number, [cells.get(place, "") for place in range(max(cells, default=-1) + 1)])


def _rows(book: Workbook, sheet: Sheet) -> Iterator[StoredRow]:
    with _damage_reported():
        yield from book.rows(sheet)


@contextmanager
def _damage_reported() -> Iterator[None]:
    try:
        with using_scratch_databases():
            yield
    except BidproofError:
        raise
    except Exception as error:  # whatever zipfile or the XML parser raises
        raise Invalid(
            f"this is not a readable .xlsx workbook ({shortened(str(error), 200)}). "
            "Save it again without a password, or as CSV"
        ) from None
