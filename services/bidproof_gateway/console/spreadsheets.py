"""Turns an uploaded file into tasks, and a batch's tasks back into a file."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bidproof.batch.batch import Batch
from bidproof.batch.read import read_batch
from bidproof.batch.reporter import Reporter
from bidproof.errors import Invalid, TooLarge
from bidproof.protocol.limits import MIB
from bidproof.sheets.formats import open_rows
from bidproof.sheets.rows import Hints, Row

MAX_ROWS = 100_000
_MAX_INPUT_BYTES = 256 * MIB
_MAX_UNPACKED_BYTES = 512 * MIB
_FLAG = re.compile(r"--(encoding|separator|header-line|sheet|quotes)\b")


class Notes(Reporter):
    """Keeps what the batch says, for the next page to show."""

    def __init__(self) -> None:
        self.lines: list[str] = []

    def say(self, *lines: str) -> None:
        self.lines += (_for_the_form(line.strip()) for line in lines)


def read_upload(
    path: Path, label: str, hints: Hints, options: dict[str, Any], notes: Notes
) -> Batch:
    """The upload has no lasting path, so its batch is found again by its rows."""
    try:
        with open_rows(str(path), hints, _MAX_UNPACKED_BYTES) as contents:
            contents.rows = _within_limits(contents.rows)
            return read_batch(contents, options, notes, label)
    except Invalid as error:
        raise Invalid(_for_the_form(str(error))) from None


def _within_limits(rows: Iterator[Row]) -> Iterator[Row]:
    """A small file can make a great deal of tasks."""
    size = 0
    for number, row in enumerate(rows, 1):
        size += len(repr(row.value))
        if number > MAX_ROWS or size > _MAX_INPUT_BYTES:
            raise TooLarge(
                f"the limit is {MAX_ROWS:,} rows and {_MAX_INPUT_BYTES // MIB} MiB of inputs; "
                "`bidproof submit` has none"
            )
        yield row


def _for_the_form(message: str) -> str:
    """The readers name the command's flags, and the form has a field for each."""
    return _FLAG.sub(lambda flag: f"“{flag[1].replace('-', ' ').capitalize()}”", message)
