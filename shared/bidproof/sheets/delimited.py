"""Reads CSV with commas, semicolons or tabs. Cells stay text, exactly as typed."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import TextIO

from bidproof.errors import Invalid
from bidproof.limits import MAX_VALUE_BYTES, MIB
from bidproof.sheets.rows import BadLine, Contents, Hints
from bidproof.sheets.table import SAMPLE_RECORDS, Record, find_header, named_rows

_SEPARATORS = (",", ";", "\t")
_EXCEL_SEPARATOR_LINE = re.compile(r"sep=([^\r\n])[\r\n]+")


def read_delimited(text: TextIO, hints: Hints) -> Contents:
    csv.field_size_limit(MAX_VALUE_BYTES)
    declared = _EXCEL_SEPARATOR_LINE.fullmatch(text.readline(16))
    first_line = hints.header_line or (2 if declared else 1)
    separator = hints.separator or (declared[1] if declared else _find_separator(text, first_line))
    sample = _sample(text, first_line, separator, spaced=False)
    header = find_header(sample, hints.header_line)
    # Where the header reads `a, b, c`, the space is part of the separator.
    spaced = len(header.filled) > 1 and all(cell.startswith(" ") for cell in header.filled[1:])
    if spaced:
        header = next(_records(text, header.line, separator, spaced=True, strict=False))
    records = _records(text, header.line, separator, spaced=spaced, strict=True)
    notes: list[str] = []
    rows = named_rows(records, header, sample, notes, is_sheet=False)
    return Contents(rows, is_table=True, separator=separator, notes=notes)


def _find_separator(text: TextIO, first_line: int) -> str:
    """The one that splits most rows alike. `csv.Sniffer` is misled by titles and by prose."""
    fits = {
        separator: _rows_split_alike(_sample(text, first_line, separator, spaced=True))
        for separator in _SEPARATORS
    }
    best, second, *_ = sorted(_SEPARATORS, key=fits.__getitem__, reverse=True)
    if fits[best] == fits[second] != (0, 0):
        raise Invalid(f"the cells may be separated by {best!r} or by {second!r}; pass --separator")
    return best


def _rows_split_alike(sample: list[Record]) -> tuple[int, int]:
    """How many rows share a number of cells above one, and that number."""
    widths = [len(record.cells) for record in sample if record.filled]
    split = Counter(width for width in widths if width > 1)
    rows, width = max(((rows, width) for width, rows in split.items()), default=(0, 0))
    # A few semicolons in the prose of a lone column are not separators.
    is_stray = widths[:1] == [1] and (rows < 2 or widths[-1] == 1) and 2 * rows <= len(widths)
    return (0, 0) if is_stray else (rows, width)


def _sample(text: TextIO, first_line: int, separator: str, *, spaced: bool) -> list[Record]:
    sample: list[Record] = []
    records = _records(text, first_line, separator, spaced=spaced, strict=False)
    with suppress(BadLine):  # if the separator is right, the real reading will report it
        sample.extend(islice(records, SAMPLE_RECORDS))
    return sample


def _records(
    text: TextIO, first_line: int, separator: str, *, spaced: bool, strict: bool
) -> Iterator[Record]:
    text.seek(0)
    lines = islice(iter(text.readline, ""), first_line - 1, None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=spaced, strict=strict)
    line = first_line
    try:
        for cells in reader:
            yield Record(line, cells)
            line = first_line + reader.line_num
    except csv.Error as error:
        if "field limit" in str(error):
            reason = f"a cell is over {MAX_VALUE_BYTES // MIB} MiB, or a quote is never closed"
        else:
            reason = 'a quote is not closed where its cell ends. Write a quote inside a cell as ""'
        raise BadLine(line, reason) from None
