"""Reads a sheet of an .xlsx workbook. Cells become text, so handlers see what a CSV gives."""

import re
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime, time
from itertools import islice
from typing import Any, BinaryIO

import openpyxl
from openpyxl.utils.escape import unescape

from bidproof.errors import Invalid
from bidproof.sheets.rows import Contents, Hints
from bidproof.sheets.table import SAMPLE_RECORDS, Record, find_header, named_rows

_ZERO_PADDED = re.compile("0{2,}")


@contextmanager
def open_workbook(data: BinaryIO, hints: Hints) -> Iterator[Contents]:
    # openpyxl warns of styles and extensions that it would lose on saving.
    warnings.filterwarnings("ignore", module="openpyxl")
    with _damage_reported():
        workbook = openpyxl.load_workbook(data, read_only=True, data_only=True)
    with closing(workbook):
        notes: list[str] = []
        sheet = _choose_sheet(workbook.worksheets, hints.sheet, notes)
        sample = _sample(sheet, hints.header_line or 1)
        header = find_header(sample, hints.header_line)
        records = _records(sheet, header.line)
        rows = named_rows(records, header, sample, notes, is_sheet=True)
        yield Contents(rows, is_table=True, notes=notes)


def _choose_sheet(sheets: list[Any], wanted: str | None, notes: list[str]) -> Any:
    titles = ", ".join(repr(sheet.title) for sheet in sheets)
    if wanted is not None:
        for sheet in sheets:
            if sheet.title == wanted:
                return sheet
        raise Invalid(f"there is no sheet {wanted!r}; the sheets are {titles}")
    widths = {
        sheet: [len(record.filled) for record in _sample(sheet, 1)]
        for sheet in sheets
        if sheet.sheet_state == "visible"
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


def _sample(sheet: Any, first_row: int) -> list[Record]:
    return list(islice(_records(sheet, first_row), SAMPLE_RECORDS))


def _records(sheet: Any, first_row: int) -> Iterator[Record]:
    sheet.reset_dimensions()  # some programs write a wrong size, which would cut the sheet short
    with _damage_reported():
        for number, cells in enumerate(sheet.iter_rows(min_row=first_row), first_row):
            yield Record(number, [_as_text(cell) for cell in cells])


def _as_text(cell: Any) -> str:
    match cell.value:
        case None:
            return ""
        case str(text):
            return unescape(text)
        case bool(truth):
            return str(truth).upper()
        case int(number) if _ZERO_PADDED.fullmatch(cell.number_format):
            return str(number).zfill(len(cell.number_format))
        case float(number):
            return f"{number:.15g}"  # a spreadsheet's precision; further digits are noise
        case datetime() as moment if moment.time() == time():
            return moment.date().isoformat()
        case other:
            return str(other)


@contextmanager
def _damage_reported() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # openpyxl passes on whatever zipfile or the XML parser raises
        raise Invalid(
            f"this is not a readable .xlsx workbook ({error}). "
            "Save it again without a password, or as CSV"
        ) from None
