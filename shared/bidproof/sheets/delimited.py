"""Reads CSV with commas, semicolons or tabs. Cells stay text, exactly as typed."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import TextIO

from bidproof.errors import Invalid
from bidproof.sheets.rows import MAX_COLUMNS, MAX_ROW_CHARS, BadLine, Contents, Hints, RowTooLarge
from bidproof.sheets.table import Record, find_header, named_rows, sampled

_SEPARATORS = (",", ";", "\t")
_EXCEL_SEPARATOR_LINE = re.compile(r"sep=([^\r\n])[\r\n]+")


def read_delimited(text: TextIO, hints: Hints) -> Contents:
    csv.field_size_limit(MAX_ROW_CHARS)
    declared = _EXCEL_SEPARATOR_LINE.fullmatch(text.readline(16))
    first_line = hints.header_line or (2 if declared else 1)
    separator = hints.separator or (declared[1] if declared else _find_separator(text, first_line))
    sample = list(sampled(_records(text, first_line, separator, spaced=False, strict=False)))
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
        separator: _rows_split_alike(_widths(text, first_line, separator))
        for separator in _SEPARATORS
    }
    best, second, *_ = sorted(_SEPARATORS, key=fits.__getitem__, reverse=True)
    if fits[best] == fits[second] != (0, 0):
        raise Invalid(f"the cells may be separated by {best!r} or by {second!r}; pass --separator")
    return best


def _rows_split_alike(widths: list[int]) -> tuple[int, int]:
    """How many rows share a number of cells above one, and that number."""
    split = Counter(width for width in widths if width > 1)
    rows, width = max(((rows, width) for width, rows in split.items()), default=(0, 0))
    # A few semicolons in the prose of a lone column are not separators.
    is_stray = widths[:1] == [1] and (rows < 2 or widths[-1] == 1) and 2 * rows <= len(widths)
    return (0, 0) if is_stray else (rows, width)


def _widths(text: TextIO, first_line: int, separator: str) -> list[int]:
    widths: list[int] = []
    sample = sampled(_records(text, first_line, separator, spaced=True, strict=False))
    try:
        widths.extend(len(record.cells) for record in sample if record.filled)
    except BadLine:
        # A later row may be too large only because this separator is wrong. But with another, a
        # header that is too wide would pass for one long name.
        if not widths:
            raise
    return widths


def _records(
    text: TextIO, first_line: int, separator: str, *, spaced: bool, strict: bool
) -> Iterator[Record]:
    lines = _Lines(text, separator, spaced)
    while lines.record_line < first_line and next(lines, ""):
        lines.begin_record()
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=spaced, strict=strict)
    try:
        for cells in reader:
            if len(cells) > MAX_COLUMNS:
                raise RowTooLarge(lines.record_line)
            yield Record(lines.record_line, cells)
            lines.begin_record()
    except csv.Error:
        reason = 'a quote is not closed where its cell ends. Write a quote inside a cell as ""'
        raise BadLine(lines.record_line, reason) from None


class _Lines(Iterator[str]):
    """Refuses a record that is too large before `csv` has made an object of each cell."""

    def __init__(self, text: TextIO, separator: str, spaced: bool) -> None:
        text.seek(0)
        self._text = text
        self._separator = separator
        space = " *" if spaced else ""
        # A separator, and the quoted part of the cell that follows it.
        self._cell_start = re.compile(f'{re.escape(separator)}{space}(?:"[^"]*+"?)*+')
        self._count = 0
        self.begin_record()

    def begin_record(self) -> None:
        self.record_line = self._count + 1
        self._chars = self._cells = 0

    def __next__(self) -> str:
        if not (line := self._text.readline(MAX_ROW_CHARS + 1)):
            raise StopIteration
        is_in_quotes = self._chars > 0  # nothing else carries a record over a line's end
        self._count += 1
        self._chars += len(line)
        if MAX_COLUMNS < self._chars <= MAX_ROW_CHARS:  # a shorter one is not worth counting
            self._cells += self._count_separators(f'"{line}' if is_in_quotes else line)
        if self._chars > MAX_ROW_CHARS or self._cells >= MAX_COLUMNS:
            advice = ", or a quote is never closed" if is_in_quotes else ""
            raise RowTooLarge(self.record_line, advice)
        return line

    def _count_separators(self, line: str) -> int:
        """Those outside quotes, up to the limit."""
        starts = self._cell_start.finditer(self._separator + line)
        return sum(1 for _ in islice(starts, 1, MAX_COLUMNS + 1))
