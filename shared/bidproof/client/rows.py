"""The requests by which a batch finds, sends, awaits, retires and lists the tasks of its rows."""

from collections.abc import (
    AsyncIterator,
    Awaitable,
    Callable,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
)
from contextlib import suppress
from itertools import count, islice
from typing import Any

from bidproof.client.certification import CertificationVerbs
from bidproof.client.in_order import InOrder
from bidproof.client.submitter import Submitter
from bidproof.client.waiter import Watcher
from bidproof.errors import NotFound
from bidproof.protocol import batch_rows
from bidproof.protocol.batch_rows import REFERENCE_TASK, Layout, RowList, RowTask, RowTasks
from bidproof.protocol.for_each import is_child_id
from bidproof.protocol.limits import MAX_PAGE_ITEMS
from bidproof.protocol.replies import Done
from bidproof.protocol.requests import ListTasks, OneSubmission, TaskPage
from bidproof.protocol.submissions import SubmissionView


class Rows:
    """For `bidproof.batch`, which is how users reach these."""

    def __init__(
        self, send: Callable[..., Awaitable[Any]], name: str, submitter: Submitter, watcher: Watcher
    ) -> None:
        self._send = send
        self._name = name
        self._submitter = submitter
        self._watcher = watcher

    async def submit(self, tasks: Sequence[bytes]) -> None:
        """Add tasks that are checked and in JSON already, and that fit in one request."""
        await self._submitter.submit_written(tasks)

    def in_order(self, ids: Iterable[str]) -> InOrder:
        return InOrder(self._watcher.settled, ids)

    def certification(self, submission: str) -> CertificationVerbs:
        return CertificationVerbs(self._send, submission)

    async def has_older(self) -> bool:
        reply: RowTasks = await self._send("row_tasks", batch_rows.FindRowTasks(rows=[]), RowTasks)
        return reply.has_older

    async def tasks_of(
        self, rows: Iterable[str], contents: Mapping[str, str] | None = None
    ) -> dict[str, list[RowTask]]:
        found: dict[str, list[RowTask]] = {}
        for page in _pages(rows):
            own = {row: contents[row] for row in page if row in contents} if contents else {}
            query = batch_rows.FindRowTasks(rows=page, contents=own)
            reply = await self._send("row_tasks", query, RowTasks)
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

    async def ids_of(self, submission: str) -> Sequence[str]:
        """In its file's order or, if it is not one file, in the order of submitting.

        An admin may name another's as `requester/name`, and gets its tasks named that way too.
        """
        requester, name = self._name, submission
        if "/" in submission:
            with suppress(NotFound):
                asked = OneSubmission.from_python({"submission": submission})
                view: SubmissionView = await self._send("submission", asked, SubmissionView)
                requester, name = view.requester, view.name
        pages = [page async for page in self.listed(submission)]
        ids = [id for page in pages for id in page.ids]
        if not pages or pages[0].layout.is_partial:
            listed = set(ids)
            ids += [id for id in await self._submitted_in(requester, name) if id not in listed]
        return ids if requester == self._name else [f"{requester}/{id}" for id in ids]

    async def _submitted_in(self, requester: str, submission: str) -> Sequence[str]:
        listed = []
        query: dict[str, Any] = {"submission": submission, "requester": requester}
        while True:
            asked = ListTasks.from_python(query | {"limit": MAX_PAGE_ITEMS})
            page: TaskPage = await self._send("tasks", asked, TaskPage)
            ids = (task.id for task in page.tasks if not task.id.startswith(REFERENCE_TASK))
            listed += [id for id in ids if not is_child_id(id)]
            if page.next is None:
                return listed[::-1]
            query["before"] = page.next

    async def layout(self, submission: str) -> Layout:
        first: RowList = await self._send(
            "rows", batch_rows.AskRows(submission=submission), RowList
        )
        return first.layout

    async def list(self, submission: str, ids: Iterable[str], layout: Layout) -> None:
        for number, page in enumerate(_pages(ids)):
            request = batch_rows.ListRows(
                submission=submission, page=number, ids=page, layout=Layout() if number else layout
            )
            await self._send("list_rows", request, Done)


def _pages(items: Iterable[str]) -> Iterator[list[str]]:
    remaining = iter(items)
    while page := list(islice(remaining, MAX_PAGE_ITEMS)):
        yield page
