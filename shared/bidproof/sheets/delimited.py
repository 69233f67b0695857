"""Reads CSV with commas, semicolons, tabs or bars. Cells stay text, exactly as typed."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple, TextIO

from bidproof.errors import Invalid
from bidproof.sheets.header import Record, find_header, heads_numbers, sampled
from bidproof.sheets.rows import (
    MAX_COLUMNS,
    MAX_ROW_CHARS,
    QUOTES,
    BadLine,
    Contents,
    Hints,
    RowTooLarge,
)
from bidproof.sheets.table import read_table

_SEPARATORS = (",", ";", "\t", "|")
_EXCEL_SEPARATOR_LINE = re.compile(r"sep=([^\r\n])[\r\n]+")


class _Dialect(NamedTuple):
    separator: str
    has_quoting: bool
    is_spaced: bool = False


def read_delimited(text: TextIO, hints: Hints, usual_separator: str = ",") -> Contents:
    """`usual_separator` is the one that the file's name implies."""
    if hints.quotes and hints.quotes not in QUOTES:
        raise Invalid(f"--quotes is csv or text, not {hints.quotes!r}")
    csv.field_size_limit(MAX_ROW_CHARS)
    declared = _EXCEL_SEPARATOR_LINE.fullmatch(text.readline(16))
    first_line = hints.header_line or (2 if declared else 1)
    dialect = _Dialect(usual_separator, has_quoting=hints.quotes != "text")
    separator = hints.separator or (declared and declared[1])
    dialect = dialect._replace(separator=separator or _find_separator(text, first_line, dialect))
    sample = list(sampled(_records(text, first_line, dialect, strict=False)))
    header = find_header(sample, hints.header_line, is_sheet=False)
    notes: list[str] = []
    if dialect.separator == "\t" and not hints.quotes and _are_quotes_text(text, header, notes):
        dialect = dialect._replace(has_quoting=False)
    # Where the header reads `a, b, c`, the space is part of the separator.
    if len(header.filled) > 1 and all(cell.startswith(" ") for cell in header.filled[1:]):
        dialect = dialect._replace(is_spaced=True)
    header = next(_records(text, header.line, dialect, strict=False))
    records = _records(text, header.line, dialect, strict=True)
    contents = read_table(records, header, sample, notes, dialect.separator)
    if len(contents.columns) == 1 and dialect.separator == "\t":
        contents.separator = usual_separator  # the tab was only named to keep each line whole
    return contents


def _find_separator(text: TextIO, first_line: int, usual: _Dialect) -> str:
    """The one that splits most rows alike. `csv.Sniffer` is misled by titles and by prose."""
    fits = {
        separator: _share_split_alike(
            _sample(text, first_line, usual._replace(separator=separator)), separator
        )
        for separator in _SEPARATORS
    }
    best, second, *_ = sorted(_SEPARATORS, key=fits.__getitem__, reverse=True)
    if not fits[best] or (usual.separator == "\t" and fits["\t"] == fits[best]):
        return usual.separator
    if fits[best] == fits[second]:
        raise Invalid(f"the cells may be separated by {best!r} or by {second!r}; pass --separator")
    return best


def _share_split_alike(records: list[Record], separator: str) -> float:
    """The share of rows that have the commonest number of cells above one."""
    split = [record for record in records if len(record.cells) > 1]
    if not split:
        return 0
    [(_, alike)] = Counter(len(record.cells) for record in split).most_common(1)
    if len(records[0].cells) == 1:
        # In a lone column, a few of these are no separators, and nor are those of sentences.
        are_few = (alike < 2 or len(records[-1].cells) == 1) and 2 * alike <= len(records)
        are_prose = separator != "\t" and all(record.is_prose for record in split)
        if are_few or (are_prose and not heads_numbers(split[0], split[1:], 0)):
            return 0
    return alike / len(records)


def _sample(text: TextIO, first_line: int, dialect: _Dialect) -> list[Record]:
    """The first records that hold anything."""
    found: list[Record] = []
    try:
        first = next(
            (r for r in _records(text, first_line, dialect, strict=False) if r.filled), None
        )
        # After `a, b`, a quote may follow the space.
        dialect = dialect._replace(is_spaced=bool(first and first.is_prose))
        records = sampled(_records(text, first_line, dialect, strict=False))
        found.extend(record for record in records if record.filled)
    except BadLine:
        # A later row may be too large only because this separator is wrong. But with another, a
        # header that is too wide would pass for one long name.
        if not found:
            raise
    return found


def _are_quotes_text(text: TextIO, header: Record, notes: list[str]) -> bool:
    """Spreadsheets quote the cells of a file with tabs, but many programs never do."""
    if len(header.cells) == 1:
        return False
    opens_a_quote = False
    for record in _records(text, header.line, _Dialect("\t", has_quoting=False), strict=False):
        if record.filled and len(record.cells) != len(header.cells):
            return False
        opens_a_quote = opens_a_quote or any(cell.startswith('"') for cell in record.filled)
    if not opens_a_quote:
        return False
    joining = None
    try:
        for record in _records(text, header.line, _Dialect("\t", has_quoting=True), strict=True):
            if record.filled and len(record.cells) != len(header.cells):
                raise BadLine(record.line, "its quotes hide a tab")
            if not joining and any("\t" in cell for cell in record.cells):
                joining = record
    except BadLine:
        notes.append("kept quotes as text, since they do not enclose cells. --quotes chooses")
        return True
    if joining:
        raise BadLine(
            joining.line,
            "this can be read in two ways, since a quote here closes on a later line. Pass "
            "--quotes text if each line is a row, or --quotes csv if those lines are one cell",
        )
    return False


def _records(text: TextIO, first_line: int, dialect: _Dialect, *, strict: bool) -> Iterator[Record]:
    lines = _Lines(text, dialect)
    while lines.record_line < first_line and next(lines, ""):
        lines.begin_record()
    reader = csv.reader(
        lines,
        delimiter=dialect.separator,
        quoting=csv.QUOTE_MINIMAL if dialect.has_quoting else csv.QUOTE_NONE,
        skipinitialspace=dialect.is_spaced,
        strict=strict,
    )
    try:
        for cells in reader:
            if len(cells) > MAX_COLUMNS:
                raise RowTooLarge(lines.record_line)
            yield Record(lines.record_line, cells)
            lines.begin_record()
    except csv.Error:
        reason = (
            'a quote is not closed where its cell ends. Write a quote inside a cell as "", '
            "or pass --quotes text if no cell is quoted"
        )
        raise BadLine(lines.record_line, reason) from None


class _Lines(Iterator[str]):
    """Refuses a record that is too large before `csv` has made an object of each cell."""

    def __init__(self, text: TextIO, dialect: _Dialect) -> None:
        text.seek(0)
        self._text = text
        self._separator = dialect.separator
        space = " *" if dialect.is_spaced else ""
        quoted = '(?:"[^"]*+"?)*+' if dialect.has_quoting else ""
        # A separator, and the quoted part of the cell that follows it.
        self._cell_start = re.compile(f"{re.escape(dialect.separator)}{space}{quoted}")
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
