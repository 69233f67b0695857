"""Finds the header of a table. A title is skipped only where the file has no other reading."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise

from bidproof.common.text import shortened
from bidproof.errors import Invalid
from bidproof.protocol.limits import MIB
from bidproof.sheets.rows import BadLine

# The layout of a table is judged from this many of its first records, or fewer if they are large.
_SAMPLE_RECORDS = 100
_SAMPLE_CHARS = 8 * MIB
# What a cell counts for besides its text, since it takes memory even when it is empty.
_CELL_CHARS = 16
# Of a title that no empty row sets off from the header.
_MAX_TITLE_LINES = 2
# With the details of an export.
_MAX_LINES_ABOVE = 20
_NUMBER_OR_DATE = re.compile(r"[-+]?\d[\d.,:/ -]*")
# One word with a digit in it, such as T-1001.
_CODE = re.compile(r"[^\s\d]*\d\S*")
# As in `# Sales` or `Exported: today`.
_REMARK = re.compile(r"#.|.*: ")


class Record:
    """One row of cells, which may be a title, the header or data."""

    def __init__(self, line: int, cells: list[str]) -> None:
        self.line = line
        self.cells = cells
        self.filled = list(filter(str.strip, cells))

    @property
    def quoted(self) -> str:
        return repr(shortened(" | ".join(self.filled), 40))

    @property
    def is_prose(self) -> bool:
        """Whether a space follows a separator, as in a sentence."""
        return any(cell.startswith(" ") and cell.strip() for cell in self.cells[1:])

    def at(self, place: int) -> str:
        return self.cells[place].strip() if place < len(self.cells) else ""


def sampled(records: Iterator[Record]) -> Iterator[Record]:
    chars = 0
    for record in islice(records, _SAMPLE_RECORDS):
        yield record
        chars += sum(map(len, record.cells)) + _CELL_CHARS * len(record.cells)
        if chars > _SAMPLE_CHARS:
            return


def is_number_or_date(cell: str) -> bool:
    return bool(_NUMBER_OR_DATE.fullmatch(cell.strip()))


def find_header(sample: Sequence[Record], header_line: int | None, *, is_sheet: bool) -> Record:
    """The record with the column names: the first, unless that can only be a title."""
    records = [record for record in sample if record.filled]
    if not records:
        raise Invalid("there are no rows")
    if header_line:
        if records[0].line != header_line:
            raise BadLine(header_line, "--header-line names this line, but it is empty")
        return records[0]
    header = records[0]
    if header.at(0).startswith("```"):
        raise BadLine(header.line, "this is a Markdown fence. Remove it, and the one at the end")
    for rival in _rivals(sample):
        if rival.follows_only_a_title(is_sheet):
            header = rival.record
            break
        if rival.is_set_off and rival.puts_the_first_line_in_doubt():
            raise BadLine(
                header.line,
                f"{header.quoted} may be a title, or the column names. Pass --header-line "
                f"{rival.record.line} if the names are {rival.record.quoted}, "
                f"or else --header-line {header.line}",
            )
    if _is_data(header, [record for record in records if record.line > header.line]):
        raise BadLine(
            header.line,
            "this looks like data, not column names. Add a header, "
            f"or pass --header-line {header.line} if it is one",
        )
    return header


def wider_header(sample: Sequence[Record]) -> Record | None:
    """The line to suggest as the header, when the rows do not fit the first."""
    return next((rival.record for rival in _rivals(sample) if rival.is_wider), None)


def heads_numbers(record: Record, below: Sequence[Record], place: int) -> bool:
    """Whether a cell is a word, above a column of nothing but numbers, dates or codes."""
    name = record.at(place)
    cells = [cell for each in below if (cell := each.at(place))]
    return (
        bool(name and cells)
        and not any(map(str.isdigit, name))
        and all(is_number_or_date(cell) or _CODE.fullmatch(cell) for cell in cells)
    )


def _is_data(record: Record, below: Sequence[Record]) -> bool:
    """Years may name later columns, but a first column of numbers is not named by one."""
    return all(map(is_number_or_date, record.filled)) or (
        bool(below) and all(is_number_or_date(each.at(0)) for each in (record, *below))
    )


@dataclass(frozen=True)
class _Rival:
    """A later line that could be the header."""

    record: Record
    above: Sequence[Record]
    below: Sequence[Record]
    # An empty row is above it, and that is not so of every row.
    is_set_off: bool

    @property
    def is_wider(self) -> bool:
        width = len(self.record.filled)
        as_wide = sum(len(each.cells) >= width for each in self.below)
        width_above = max(len(each.filled) for each in self.above)
        return width > width_above and 2 * as_wide > len(self.below)

    @property
    def has_numbers_below(self) -> bool:
        places = range(len(self.record.cells))
        return any(heads_numbers(self.record, self.below, place) for place in places)

    @property
    def is_below_remarks(self) -> bool:
        return all(_REMARK.match(each.filled[0]) for each in self.above)

    def follows_only_a_title(self, is_sheet: bool) -> bool:
        """A lone cell above wider rows may also name one column, whose cells hold the separator
        or have notes beside them. No single sign rules that out, so it takes two."""
        width, first = len(self.record.filled), self.above[0]
        details = [each for each in self.above if len(each.filled) > 1]
        if width == 1 or not all(map(_is_labelled_detail, details)):
            return False
        if details:
            return self.is_set_off
        is_below_an_unnamed_index = not first.at(0) and first.at(1) and len(self.record.cells) == 2
        if not self.is_wider or is_below_an_unnamed_index:
            return False
        if self.is_set_off:
            is_tabular = (width > 2 or self.is_below_remarks) and not self.record.is_prose
            return is_tabular or self.has_numbers_below
        if len(self.above) > _MAX_TITLE_LINES or len(self.below) < 2 or self.record.is_prose:
            return False
        if width > 2:
            return self.has_numbers_below
        leaves_room_for_notes = is_sheet or len(first.cells) > 1
        return not leaves_room_for_notes and heads_numbers(self.record, self.below, 0)

    def puts_the_first_line_in_doubt(self) -> bool:
        """Even if every row fits that line."""
        if all(len(each.filled) == 1 for each in (*self.above, self.record, *self.below)):
            return len(self.above) == 1 or self.is_below_remarks
        is_full = all(len(each.filled) <= len(self.record.filled) for each in self.below)
        # Below more lines than a title has, an empty row is only a gap in the data.
        is_near_the_top = len(self.above) <= _MAX_TITLE_LINES or self.is_wider
        places = range(len(self.record.cells))
        return (
            is_full
            and is_near_the_top
            and any(
                heads_numbers(self.record, self.below, place)
                and (len(self.above) == 1 or not heads_numbers(self.record, self.above[1:], place))
                for place in places
            )
        )


def _rivals(sample: Sequence[Record]) -> Iterator[_Rival]:
    records = [record for record in sample if record.filled]
    after_a_gap = {below.line for above, below in pairwise(sample) if not above.filled}
    for place, record in enumerate(records[1 : min(len(records) - 1, _MAX_LINES_ABOVE + 1)], 1):
        names = [cell.strip() for cell in record.filled]
        if len(set(names)) == len(names) and not any(map(is_number_or_date, names)):
            below = records[place + 1 :]
            is_double_spaced = all(each.line in after_a_gap for each in below)
            is_set_off = record.line in after_a_gap and not is_double_spaced
            yield _Rival(record, records[:place], below, is_set_off)


def _is_labelled_detail(record: Record) -> bool:
    """Whether a record reads like `Exported by:,Ann`."""
    label, *values = (cell.rstrip() for cell in record.filled)
    return label.endswith(":") and not any(value.endswith(":") for value in values)
