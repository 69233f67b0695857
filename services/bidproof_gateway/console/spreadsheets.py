"""Turns an uploaded file into tasks, and a batch's tasks back into a file."""

import asyncio
import re
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from bidproof.batch.batch import Batch
from bidproof.batch.current_results import as_they_stand
from bidproof.batch.read import read_batch
from bidproof.batch.reporter import Reporter
from bidproof.client.client import Client
from bidproof.errors import Invalid, TooLarge
from bidproof.protocol.batch_rows import Layout
from bidproof.protocol.limits import MAX_PAGE_ITEMS, MIB
from bidproof.sheets.formats import open_rows
from bidproof.sheets.results import open_results, outcome_of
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


async def write_results(client: Client, submission: str, path: Path) -> None:
    """Every row as it stands, in its file's order and with its file's separator."""
    pages = [page async for page in client.rows.listed(submission)]
    ids = [id for page in pages for id in page.ids] or await _all_ids(client, submission)
    with ExitStack() as results:
        layout = pages[0].layout if pages else Layout()
        write = results.enter_context(open_results(str(path), layout.separator, layout.columns))
        async for view in as_they_stand(client, iter(ids)):
            write({"id": view.id, "status": view.status, "input": view.input} | outcome_of(view))
        # The file is written out as it closes, which would hold up every other request.
        await asyncio.to_thread(results.pop_all().close)


async def _all_ids(client: Client, submission: str) -> list[str]:
    """Of a submission that is not one file, in the order in which they were submitted."""
    ids: list[str] = []
    query: dict[str, Any] = {"submission": submission, "requester": client.name}
    while True:
        page = await client.task_page(**query, limit=MAX_PAGE_ITEMS)
        ids += [task.id for task in page.tasks]
        if page.next is None:
            return ids[::-1]
        query["before"] = page.next


def _for_the_form(message: str) -> str:
    """The readers name the command's flags, and the form has a field for each."""
    return _FLAG.sub(lambda flag: f"“{flag[1].replace('-', ' ').capitalize()}”", message)
