"""What every reader is told, and what it gives."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from bidproof.errors import Invalid
from bidproof.protocol.limits import MAX_VALUE_BYTES, MIB

# The largest input, and room for the other fields of a task.
MAX_ROW_CHARS = MAX_VALUE_BYTES + MIB
MAX_COLUMNS = 100_000
# Whether quotes enclose a cell, as in CSV, or are text like any other.
QUOTES = ("csv", "text")


@dataclass(frozen=True)
class Hints:
    """What the user says about a file, where it cannot speak for itself."""

    format: str | None = None
    encoding: str | None = None
    separator: str | None = None
    header_line: int | None = None
    sheet: str | None = None
    quotes: str | None = None


class Row(NamedTuple):
    line: int
    value: Any


@dataclass
class Contents:
    """The rows of an open file. Those of a table are dicts of text, by column name."""

    rows: Iterator[Row]
    is_table: bool = False
    separator: str = ","
    # Each choice that a reader made for the user, to be shown. Complete once `rows` is spent.
    notes: list[str] = field(default_factory=list)
    # In their order. Empty where each row names its own, as in JSON.
    columns: list[str] = field(default_factory=list)


class WrongEncoding(Invalid):
    """The file is not text in the encoding that it was read with."""


class BadLine(Invalid):
    """A fault at one line of a file, or one row of a sheet."""

    def __init__(self, line: int, reason: object) -> None:
        super().__init__(f"line {line}: {reason}")


class RowTooLarge(BadLine):
    """Of a table."""

    def __init__(self, line: int, advice: str = "") -> None:
        limits = f"{MAX_ROW_CHARS // MIB} MiB or {MAX_COLUMNS:,} cells"
        super().__init__(line, f"this row passes the limit of {limits}{advice}")
