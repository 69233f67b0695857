"""Names each row's cells by the header of its table. For CSV and sheets alike."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from bidproof.common.text import counted, shortened
from bidproof.sheets.header import Record, heads_numbers, is_number_or_date, wider_header
from bidproof.sheets.rows import BadLine, Contents, Row

_TOTAL = re.compile(r"\s*((grand )?totals?|sum):?\s*", re.IGNORECASE)
_SEPARATOR_NAMES = {",": "comma", ";": "semicolon", "\t": "tab"}


def read_table(
    records: Iterator[Record],
    header: Record,
    sample: Sequence[Record],
    notes: list[str],
    separator: str | None,
) -> Contents:
    """A sheet has no separator."""
    table = _Table(header, sample, separator)
    notes.extend(table.remarks())
    names = list(table.columns.values())
    return Contents(table.rows(records, notes), True, separator or ",", notes, names)


class _Table:
    def __init__(self, header: Record, sample: Sequence[Record], separator: str | None) -> None:
        self._header = header
        self._separator = separator
        self._above = [record for record in sample if record.line < header.line and record.filled]
        self._below = [record for record in sample if record.line > header.line and record.filled]
        self.columns = self._name_columns()

    def remarks(self) -> Iterator[str]:
        if self._above:
            yield (
                f"took line {self._header.line} as the header, and skipped "
                f"{counted(len(self._above), 'line')} above it, from {self._above[0].quoted}. "
                "--header-line chooses another"
            )
        if len(self._below) > 2:
            first, *rest = self._below
            if _holds_units(first, rest):
                yield f"line {first.line} looks like a row of units, but is read as a task"
            elif heads_numbers(first, rest, 0) and not any(map(is_number_or_date, first.filled)):
                yield (
                    f"line {first.line} is read as a task. If it has the column names, "
                    f"pass --header-line {first.line}"
                )

    def rows(self, records: Iterator[Record], notes: list[str]) -> Iterator[Row]:
        """Each row below the header that holds anything, as a dict in the order of the columns."""
        header, columns = self._header, self.columns
        width = max(columns) + 1
        last = repeat = None
        for record in records:
            if record.line <= header.line or not record.filled:
                continue
            cells = record.cells
            # A sheet does not store the empty cells at the end of a row.
            if len(cells) < width and self._separator:
                advice = (
                    "A cell is missing, a line break lacks its quotes, or --separator is needed"
                )
                raise self._misfit(record, advice)
            cells = cells + [""] * (width - len(cells))
            if len(cells) > len(columns):
                self._refuse_unnamed(record)
            if not repeat and record.filled == header.filled:
                repeat = record
                notes.append(f"line {record.line} repeats the header, but is read as a task")
            last = record
            yield Row(record.line, {name: cells[place] for place, name in columns.items()})
        if last and _TOTAL.fullmatch(last.filled[0]):
            notes.append(f"line {last.line} looks like a row of totals, but is read as a task")

    def _name_columns(self) -> dict[int, str]:
        """By their place."""
        header = self._header
        columns = {place: cell.strip() for place, cell in enumerate(header.cells) if cell.strip()}
        if any("\0" in name for name in columns.values()):
            raise BadLine(header.line, "holds NUL bytes. For UTF-16, pass --encoding utf-16-le")
        if 0 not in columns and any(record.at(0) for record in self._below):
            columns = {0: "column_1", **columns}  # pandas and R leave their index unnamed
        [(name, count)] = Counter(columns.values()).most_common(1)
        if count > 1:
            raise self._fault(header, f"{count} columns are named {name!r}; rename one")
        return columns

    def _refuse_unnamed(self, record: Record) -> None:
        for place, cell in enumerate(record.cells):
            if place in self.columns or not cell.strip():
                continue
            if place >= len(self._header.cells) and self._separator:
                raise self._misfit(record, self._about_stray_separators(self._separator))
            raise self._fault(
                record,
                f"column {place + 1} holds {shortened(cell, 40)!r}, but has no name in the header "
                f"on line {self._header.line}. Give it one",
            )

    def _about_stray_separators(self, separator: str) -> str:
        advice = f"Quote a cell that holds a {_SEPARATOR_NAMES.get(separator, repr(separator))}"
        if len(self._header.cells) > 1:
            return f"{advice}, or pass --separator"
        absent = "tab" if separator != "\t" else "'|'"
        return f"{advice}, or pass --separator {absent} if each line is one cell"

    def _misfit(self, record: Record, advice: str) -> BadLine:
        shown = shortened((self._separator or "").join(record.cells), 40)
        return self._fault(
            record,
            f"{shown!r} has {counted(len(record.cells), 'cell')}, but the header on line "
            f"{self._header.line} has {len(self._header.cells)}. {advice}",
        )

    def _fault(self, record: Record, reason: str) -> BadLine:
        if other := wider_header([self._header, *self._below]):
            advice = f"If the column names are {other.quoted}, pass --header-line {other.line}"
        else:
            advice = "If the column names are on another line, pass --header-line"
        return BadLine(record.line, f"{reason}. {advice}")


def _holds_units(first: Record, rest: Sequence[Record]) -> bool:
    """Whether a row has words only, and only in columns that otherwise hold numbers."""
    return all(
        not is_number_or_date(cell) and all(is_number_or_date(row.at(place)) for row in rest)
        for place, cell in enumerate(first.cells)
        if cell.strip()
    )
