"""Finds the header of a table, and names each row's cells by it. For CSV and sheets alike."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise

from bidproof.common.text import counted, shortened
from bidproof.errors import Invalid
from bidproof.protocol.limits import MIB
from bidproof.sheets.rows import BadLine, Row

# The layout of a table is judged from this many of its first records, or fewer if they are large.
_SAMPLE_RECORDS = 100
_SAMPLE_CHARS = 8 * MIB
# What a cell counts for besides its text, since it takes memory even when it is empty.
_CELL_CHARS = 16
# Of a title that no empty row sets off from the header.
_MAX_TITLE_LINES = 2
_NUMBER_OR_DATE = re.compile(r"[-+]?\d[\d.,:/ -]*")
_TOTAL = re.compile(r"\s*((grand )?totals?|sum):?\s*", re.IGNORECASE)
_OR_NAME_THE_HEADER = "If the column names are on another line, pass --header-line"


@dataclass(frozen=True)
class Record:
    """One row of cells, which may be a title, the header or data."""

    line: int
    cells: list[str]

    @cached_property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell.strip()]


def sampled(records: Iterator[Record]) -> Iterator[Record]:
    chars = 0
    for record in islice(records, _SAMPLE_RECORDS):
        yield record
        chars += sum(map(len, record.cells)) + _CELL_CHARS * len(record.cells)
        if chars > _SAMPLE_CHARS:
            return


def find_header(sample: Sequence[Record], header_line: int | None) -> Record:
    """The record with the column names: the first, unless a title or export details precede it."""
    records = [record for record in sample if record.filled]
    if not records:
        raise Invalid("there are no rows")
    if header_line:
        if records[0].line != header_line:
            raise BadLine(header_line, "--header-line names this line, but it is empty")
        return records[0]
    set_off = {below.line for above, below in pairwise(sample) if not above.filled}
    header = records[0]
    for place, record in enumerate(records[1:], 1):
        if _starts_a_table(record, records[:place], records[place + 1 :], record.line in set_off):
            header = record
    if all(_NUMBER_OR_DATE.fullmatch(cell.strip()) for cell in header.filled):
        raise BadLine(
            header.line,
            "this looks like data, not column names. Add a header, "
            f"or pass --header-line {header.line} if it is one",
        )
    if len(records) > 2 and all(len(record.filled) == 1 for record in records):
        first, second, third = records[:3]
        if second.line in set_off and third.line not in set_off:
            raise BadLine(
                first.line,
                f"{_quoted(first)} may be a title or the name of the only column. "
                f"Pass --header-line {second.line} or --header-line {first.line}",
            )
    return header


def _starts_a_table(
    record: Record, above: Sequence[Record], below: Sequence[Record], is_set_off: bool
) -> bool:
    names = [cell.strip() for cell in record.filled]
    width_above = max(len(each.filled) for each in above)
    if len(set(names)) < len(names) or any(map(_NUMBER_OR_DATE.fullmatch, names)):
        return False
    if is_set_off and len(names) > 1 and all(map(_is_labelled_detail, above)):
        return True
    as_wide = sum(len(each.cells) >= len(names) for each in below)
    if len(names) <= width_above or 2 * as_wide <= len(below):
        return False
    # Under a lone column's name, "Smith, John" is a cell that lacks its quotes, not a header.
    is_prose = any(cell.startswith(" ") for cell in record.filled)
    return is_set_off or (width_above == 1 and len(above) <= _MAX_TITLE_LINES and not is_prose)


def _is_labelled_detail(record: Record) -> bool:
    """Whether a record reads like `Exported by:,Ann`."""
    label, *values = (cell.rstrip() for cell in record.filled)
    return label.endswith(":") and not any(value.endswith(":") for value in values)


def named_rows(
    records: Iterator[Record],
    header: Record,
    sample: Sequence[Record],
    notes: list[str],
    *,
    is_sheet: bool,
) -> Iterator[Row]:
    """Each row below the header that holds anything, as a dict in the order of the columns."""
    if skipped := [record for record in sample if record.line < header.line and record.filled]:
        notes.append(
            f"took line {header.line} as the header, and skipped {counted(len(skipped), 'line')} "
            f"above it, from {_quoted(skipped[0])}. --header-line chooses another"
        )
    below = [record for record in sample if record.line > header.line and record.filled]
    if len(below) > 2 and _holds_units(below[0], below[1:]):
        notes.append(f"line {below[0].line} looks like a row of units, but is read as a task")
    columns = _columns(header, below)
    width = max(columns) + 1
    last = None
    for record in records:
        if record.line <= header.line or not record.filled:
            continue
        cells = record.cells
        # A sheet does not store the empty cells at the end of a row.
        if len(cells) < width and not is_sheet:
            raise _misfit(record, header, "A cell is missing, or a line break lacks its quotes")
        cells = cells + [""] * (width - len(cells))
        if len(cells) > len(columns):
            _refuse_unnamed(record, header, columns, is_sheet)
        last = record
        yield Row(record.line, {name: cells[place] for place, name in columns.items()})
    if last and _TOTAL.fullmatch(last.filled[0]):
        notes.append(f"line {last.line} looks like a row of totals, but is read as a task")


def _holds_units(first: Record, rest: Sequence[Record]) -> bool:
    """Whether a row has words only, and only in columns that otherwise hold numbers."""
    return all(
        not _NUMBER_OR_DATE.fullmatch(cell.strip())
        and all(_NUMBER_OR_DATE.fullmatch("".join(row.cells[place : place + 1])) for row in rest)
        for place, cell in enumerate(first.cells)
        if cell.strip()
    )


def _columns(header: Record, below: Sequence[Record]) -> dict[int, str]:
    """Column names by their place."""
    columns = {place: cell.strip() for place, cell in enumerate(header.cells) if cell.strip()}
    if any("\0" in name for name in columns.values()):
        raise BadLine(header.line, "holds NUL bytes. For UTF-16, pass --encoding utf-16-le")
    if 0 not in columns and any(record.cells[0].strip() for record in below):
        columns = {0: "column_1", **columns}  # pandas and R leave their index unnamed
    [(name, count)] = Counter(columns.values()).most_common(1)
    if count > 1:
        raise BadLine(
            header.line, f"{count} columns are named {name!r}; rename one. {_OR_NAME_THE_HEADER}"
        )
    return columns


def _refuse_unnamed(
    record: Record, header: Record, columns: dict[int, str], is_sheet: bool
) -> None:
    for place, cell in enumerate(record.cells):
        if place in columns or not cell.strip():
            continue
        if place >= len(header.cells) and not is_sheet:
            raise _misfit(record, header, "Quote a cell that holds the separator")
        raise BadLine(
            record.line,
            f"column {place + 1} holds {shortened(cell, 40)!r}, but has no name in the header "
            f"on line {header.line}. {_OR_NAME_THE_HEADER}",
        )


def _misfit(record: Record, header: Record, advice: str) -> BadLine:
    return BadLine(
        record.line,
        f"{_quoted(record)} has {counted(len(record.cells), 'cell')}, but the header on line "
        f"{header.line} has {len(header.cells)}. {advice}; or pass --separator or --header-line",
    )


def _quoted(record: Record) -> str:
    return repr(shortened(" | ".join(record.filled), 40))
