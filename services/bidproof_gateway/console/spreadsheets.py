"""Turns an uploaded file into tasks, and a batch's tasks back into a file."""

import asyncio
import hashlib
import re
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any

from bidproof.batch.current_results import as_they_stand
from bidproof.client.client import Client
from bidproof.errors import BidproofError, Invalid, TooLarge
from bidproof.protocol.json_values import canonical
from bidproof.protocol.limits import MAX_PAGE_ITEMS, MIB
from bidproof.protocol.tasks import Task
from bidproof.sheets.formats import open_rows
from bidproof.sheets.results import open_results, outcome_of
from bidproof.sheets.rows import BadLine, Hints, Row

MAX_ROWS = 100_000
_MAX_INPUT_BYTES = 256 * MIB
_MAX_UNPACKED_BYTES = 512 * MIB
_FLAG = re.compile(r"--(encoding|separator|header-line|sheet)\b")


class Upload:
    """One task a row. The same file and terms give the same ids."""

    def __init__(self, path: Path, label: str, hints: Hints, terms: dict[str, Any]) -> None:
        """Check every row, and keep none: a small file can make a great deal of tasks."""
        Task.from_python(terms)
        self._path, self._hints, self._terms = path, hints, terms
        with path.open("rb") as file:
            digest = hashlib.sha256(canonical(terms) + repr(hints).encode())
            origin = hashlib.file_digest(file, lambda: digest).hexdigest()
        plain = re.sub(r"\W+", "-", label)[:40].strip("-") or "batch"
        self.submission = f"{plain}-{origin[:8]}"
        # What the reader chose.
        self.notes: list[str] = []
        if not sum(1 for _ in self._tasks()):
            raise Invalid("there are no rows")

    async def submit(self, client: Client) -> None:
        tasks = self._tasks()
        while page := await asyncio.to_thread(_page, tasks):
            await client.submit_many(page)

    def _tasks(self) -> Iterator[Task]:
        size = 0
        try:
            with open_rows(str(self._path), self._hints, _MAX_UNPACKED_BYTES) as contents:
                for number, row in enumerate(contents.rows, 1):
                    task = self._task(number, row)
                    size += len(task.canonical_input)
                    if number > MAX_ROWS or size > _MAX_INPUT_BYTES:
                        raise TooLarge(
                            f"the limit is {MAX_ROWS:,} rows and {_MAX_INPUT_BYTES // MIB} MiB of "
                            "inputs; `bidproof submit` has none"
                        )
                    yield task
        except Invalid as error:
            raise Invalid(_for_the_form(str(error))) from None
        self.notes = [_for_the_form(note) for note in contents.notes]

    def _task(self, number: int, row: Row) -> Task:
        own = {"id": f"{self.submission}-{number}", "submission": self.submission}
        try:
            return Task.from_python(self._terms | own | {"input": row.value})
        except BidproofError as error:
            raise BadLine(row.line, error) from None


def _page(tasks: Iterator[Task]) -> list[Task]:
    page, size = [], 0
    for task in islice(tasks, MAX_PAGE_ITEMS):
        page.append(task)
        size += len(task.canonical_input)
        if size > MIB:
            break
    return page


async def write_results(client: Client, submission: str, path: Path) -> None:
    """Every task as it stands, in the order in which they were submitted."""
    ids: list[str] = []
    query: dict[str, Any] = {"submission": submission, "requester": client.name}
    while True:
        page = await client.task_page(**query, limit=MAX_PAGE_ITEMS)
        ids += [task.id for task in page.tasks]
        if page.next is None:
            break
        query["before"] = page.next
    with ExitStack() as results:
        write = results.enter_context(open_results(str(path)))
        async for view in as_they_stand(client, reversed(ids)):
            write({"id": view.id, "status": view.status, "input": view.input} | outcome_of(view))
        # The file is written out as it closes, which would hold up every other request.
        await asyncio.to_thread(results.pop_all().close)


def _for_the_form(message: str) -> str:
    """The readers name the command's flags, and the form has a field for each."""
    return _FLAG.sub(lambda flag: f"“{flag[1].replace('-', ' ').capitalize()}”", message)
