"""The requests by which a batch finds, retires and lists the tasks of its rows."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Sequence
from itertools import count, islice
from typing import Any

from bidproof.protocol import batch_rows
from bidproof.protocol.batch_rows import RowList, RowTask, RowTasks
from bidproof.protocol.limits import MAX_ID_CHARS, MAX_PAGE_ITEMS
from bidproof.protocol.replies import Done


class Rows:
    """For `bidproof.batch`, which is how users reach these."""

    def __init__(self, send: Callable[..., Awaitable[Any]]) -> None:
        self._send = send

    async def tasks_of(self, rows: Iterable[str]) -> dict[str, list[RowTask]]:
        found: dict[str, list[RowTask]] = {}
        for page in _pages(rows):
            reply = await self._send("row_tasks", batch_rows.FindRowTasks(rows=page), RowTasks)
            found |= reply.tasks
        return found

    async def supersede(self, ids: Iterable[str], restore: Iterable[str] = ()) -> None:
        for page in _pages(ids):
            await self._send("supersede", batch_rows.Supersede(ids=page), Done)
        for page in _pages(restore):
            await self._send("supersede", batch_rows.Supersede(ids=[], restore=page), Done)

    async def listed(self, submission: str) -> AsyncIterator[RowList]:
        for page in count():
            query = batch_rows.AskRows(submission=submission, page=page)
            if not (rows := await self._send("rows", query, RowList)).ids:
                return
            yield rows

    async def list(
        self, submission: str, ids: Iterable[str], separator: str, columns: Sequence[str]
    ) -> None:
        # A column that is left out takes its place from the rows that have it.
        listed = [name for name in columns[:MAX_PAGE_ITEMS] if _is_id(name)]
        for number, page in enumerate(_pages(ids)):
            fields = {"submission": submission, "page": number, "ids": page, "separator": separator}
            fields["columns"] = [] if number else listed
            await self._send("list_rows", batch_rows.ListRows.from_python(fields), Done)


def _is_id(name: str) -> bool:
    return 0 < len(name) <= MAX_ID_CHARS and "\0" not in name


def _pages(items: Iterable[str]) -> Iterator[list[str]]:
    remaining = iter(items)
    while page := list(islice(remaining, MAX_PAGE_ITEMS)):
        yield page
