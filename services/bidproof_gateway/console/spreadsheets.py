"""Turns an uploaded file into tasks, and a batch's tasks back into a file."""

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
from bidproof_gateway.console.form_words import bad_file, in_form_words

MAX_ROWS = 100_000
_MAX_INPUT_BYTES = 256 * MIB
_MAX_UNPACKED_BYTES = 512 * MIB


class Notes(Reporter):
    """Keeps what the batch says, for the next page to show."""

    def __init__(self) -> None:
        self.lines: list[str] = []

    def say(self, *lines: str) -> None:
        self.lines += (in_form_words(line.strip()) for line in lines)


def read_upload(
    path: Path, label: str, hints: Hints, options: dict[str, Any], notes: Notes
) -> Batch:
    """The upload has no lasting path, so its batch is found again by its rows."""
    try:
        with open_rows(str(path), hints, _MAX_UNPACKED_BYTES) as contents:
            contents.rows = _within_limits(contents.rows)
            return read_batch(contents, options, notes, label)
    except Invalid as error:
        raise bad_file(str(error)) from None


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
