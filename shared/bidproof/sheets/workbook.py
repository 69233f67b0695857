"""Reads a sheet of an .xlsx workbook. Cells become text, so handlers see what a CSV gives."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import BinaryIO

from bidproof.common.text import counted, shortened
from bidproof.errors import BidproofError, Invalid
from bidproof.sheets.archive import Archive
from bidproof.sheets.header import Record, find_header, sampled
from bidproof.sheets.rows import BadLine, Contents, Hints
from bidproof.sheets.scratch import scratch_database, using_scratch_databases
from bidproof.sheets.table import read_table
from bidproof.sheets.xlsx import Sheet, StoredRow, Workbook

_MAX_REMARK_ROWS = 10


@contextmanager
def open_workbook(data: BinaryIO, hints: Hints, max_unpacked_bytes: int) -> Iterator[Contents]:
    with closing(scratch_database()) as scratch:
        with _damage_reported():
            book = Workbook(Archive(data, max_unpacked_bytes), scratch)
        notes: list[str] = []
        sheet = _choose_sheet(book, hints.sheet, notes)
        first_row = hints.header_line or 1
        sample = _sample(_calculated(_rows(book, sheet), first_row), first_row)
        header = find_header(sample, hints.header_line, is_sheet=True)
        rows = _calculated(_rows(book, sheet), header.line)
        yield read_table(_filled_records(rows, header.line, notes), header, sample, notes, None)


def _choose_sheet(book: Workbook, wanted: str | None, notes: list[str]) -> Sheet:
    titles = shortened(", ".join(repr(sheet.title) for sheet in book.sheets), 1000)
    if wanted is not None:
        for sheet in book.sheets:
            if sheet.title == wanted:
                return sheet
        raise Invalid(f"there is no sheet {wanted!r}; the sheets are {titles}")
    filled = {
        sheet: [len(record.filled) for record in _sample(_rows(book, sheet), 1) if record.filled]
        for sheet in book.sheets
        if sheet.is_visible
    }
    used = [sheet for sheet in filled if filled[sheet]]
    if not used:
        raise Invalid("there are no rows")
    if len(used) == 1:
        return used[0]
    # Even one column is a table, if it has a header and a row.
    tables = [sheet for sheet in used if len(filled[sheet]) > 1]
    if tables and all(_is_a_remark(filled[other], filled[tables[0]]) for other in tables[1:]):
        del tables[1:]
    if len(tables) != 1:
        raise Invalid(f"several sheets hold data; choose one of {titles} with --sheet")
    notes.append(f"read the sheet {tables[0].title!r}. --sheet chooses another")
    return tables[0]


def _is_a_remark(widths: list[int], first_widths: list[int]) -> bool:
    """Whether a later sheet is a few lines of text, beside a first that is longer and wider."""
    is_short = len(widths) < min(len(first_widths), _MAX_REMARK_ROWS)
    return is_short and max(widths) == 1 < max(first_widths)


def _sample(rows: Iterator[StoredRow], first_row: int) -> list[Record]:
    """With its empty rows and cells, which are part of the layout."""

    def records() -> Iterator[Record]:
        following = first_row
        for row in rows:
            yield from (Record(empty, []) for empty in range(following, row.number))
            if row.number >= first_row:
                yield _record(row.number, row.cells)
                following = row.number + 1

    return list(sampled(records()))


def _calculated(rows: Iterator[StoredRow], first_row: int) -> Iterator[StoredRow]:
    for row in rows:
        if row.uncalculated and row.number >= first_row:
            raise BadLine(
                row.number,
                f"the formula in {row.uncalculated} has never been calculated, so the file lacks "
                "its value. Open the workbook in a spreadsheet program, recalculate and save it",
            )
        yield row


def _filled_records(rows: Iterator[StoredRow], header: int, notes: list[str]) -> Iterator[Record]:
    hidden = first_hidden = 0
    for row in rows:
        if filled := {place: text for place, text in row.cells.items() if text}:
            if row.is_hidden and row.number > header:
                hidden, first_hidden = hidden + 1, first_hidden or row.number
            yield _record(row.number, filled)
    if hidden:
        notes.append(
            f"read {counted(hidden, 'hidden row')} too, from line {first_hidden}. To leave out "
            "what is hidden or filtered, copy the visible rows to a new sheet"
        )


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
