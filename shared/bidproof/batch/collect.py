"""Waits for the results of a batch, and writes each as it finally stands, in the file's order."""

import asyncio
import json
import sys
from collections.abc import Awaitable, Callable, Collection, Coroutine, Iterator
from contextlib import closing, nullcontext, suppress
from itertools import islice
from typing import Any

from bidproof.batch.batch import Batch
from bidproof.batch.certify.reach import Invite, Reached
from bidproof.batch.children import disputes_among
from bidproof.batch.current_results import as_they_stand
from bidproof.batch.reporter import Reporter
from bidproof.batch.result_files import folder_name, save_files
from bidproof.batch.send import OnPage
from bidproof.batch.spool import Entry
from bidproof.batch.tally import Tally
from bidproof.batch.watch import POLL_SECONDS, Watch
from bidproof.client.client import Client
from bidproof.client.in_order import InOrder
from bidproof.common.text import counted
from bidproof.errors import BidproofError, Conflict, Unavailable
from bidproof.protocol.limits import MAX_PAGE_ITEMS
from bidproof.protocol.submissions import SubmissionView
from bidproof.protocol.tasks import FINAL
from bidproof.protocol.views import TaskView
from bidproof.sheets.results import (
    STDOUT,
    Result,
    Write,
    is_stream,
    is_table,
    open_results,
    outcome_of,
)

# The message of a cancellation that the user did not ask for.
MARKET_FAILED = "the market has failed"
# For each page of results, once the user has asked to stop.
_PARTING_SECONDS = 10

Send = Callable[[OnPage | None], Awaitable[None]]


def identify(entry: Entry, batch: Batch) -> Result:
    """The user's own id and, if rows have those, the one that `bidproof status` takes."""
    return {"id": entry.given_id or entry.id} | ({"task": entry.id} if batch.has_given_ids else {})


class Collector:
    def __init__(
        self, client: Client, batch: Batch, submissions: Collection[str], reporter: Reporter
    ) -> None:
        self._client = client
        self._batch = batch
        self._reporter = reporter
        self._shares_screen = batch.plan.out == STDOUT and sys.stdout.isatty()
        self._is_table = is_table(batch.plan.out or "")
        self._tally = Tally()
        self._meter = reporter.meter("done", batch.count)
        self._watch = Watch(client, batch, submissions, self._meter)
        self._writers: list[Write] = []

    @property
    def stopped(self) -> list[SubmissionView]:
        return self._watch.stopped

    @property
    def lacking(self) -> str | None:
        return self._watch.lacking

    async def collect(
        self,
        send: Send,
        also: Write | None,
        review: Invite | None,
        certify: Callable[[], Awaitable[Reached]] | None,
    ) -> tuple[Tally, Reached | None]:
        """With `certify`, that is what settles disputes, and people review for it."""
        out = self._batch.plan.out
        interruption: asyncio.CancelledError | None = None
        reached = None
        with open_results(out, self._batch.separator) if out else nullcontext() as write:
            self._writers = list(filter(None, [write, also]))
            try:
                with self._meter:
                    await self._wait(send)
                    if review and not certify:
                        await self._wait_for_people(review)
                if certify:
                    reached = await certify()
            except asyncio.CancelledError as cancelled:
                if MARKET_FAILED in cancelled.args:
                    raise  # and the earlier file stays
                interruption = cancelled
            try:
                await self._write_the_rest(_PARTING_SECONDS if interruption else None)
            except (TimeoutError, BidproofError) as error:
                raise interruption or error from None  # and the earlier file stays
        if interruption:
            written = [f"The results so far are in {out}"] if out not in (None, STDOUT) else []
            self._reporter.say(*self._tally.summary(), *written)
            raise interruption
        return self._tally, reached

    async def _wait(self, send: Send | None = None) -> None:
        """With `send`, rows are awaited as they go in, which spares fetching their results."""
        batch, sent = self._batch, asyncio.Event()
        # A retry may bring back a task that was sent before it.
        is_early = batch.is_sent_in_order and not batch.plan.retry_failed

        async def send_and_watch() -> None:
            if send:
                await send(settled.release if is_early else None)
            settled.release()
            sent.set()
            await self._watch.until_stopped()

        async def follow() -> None:
            if batch.plan.out and is_stream(batch.plan.out):
                await sent.wait()  # its reader may be slow, or leave
            await self._follow(settled)

        ids = islice(batch.spool.ids(), self._tally.count, None)
        with closing(self._client.rows.in_order(ids)) as settled:
            await _first_to_end(send_and_watch(), follow())

    async def _follow(self, settled: InOrder) -> None:
        """Write rows as they end, up to the first that may yet change, and wait for the rest."""
        watch = self._watch
        # The last task may expose the agent that did the first.
        may_change = self._batch.can_be_corrected or bool(self._batch.plan.goal)
        watch.done = self._tally.count
        for entry in self._unwritten():
            watch.awaited = entry.id
            view = await anext(settled)
            watch.done += 1
            if may_change and view.submission:
                watch.submissions.add(view.submission)
            may_change |= view.status not in FINAL
            if not may_change:
                await self._write(entry, view)
        watch.awaited = ""
        while self._batch.can_be_corrected:
            with suppress(Unavailable):  # the watch tells the user
                if not any(view.audits for view in await watch.views()):
                    return
            await asyncio.sleep(POLL_SECONDS)

    async def _wait_for_people(self, review: Invite) -> None:
        """A decision may start more work, and that may end in more decisions."""
        has_asked = False
        while True:
            disputed, held = await self._disputed(), await self._held()
            if not (waiting := disputed + held):
                return
            if not has_asked:
                has_asked = True
                self._meter.make_room()
                acts = [f"settle {counted(len(disputed), 'dispute')}"] * bool(disputed)
                acts += [f"approve or refuse {counted(len(held), 'task')}"] * bool(held)
                await review(" and ".join(acts))
            while waiting:
                await asyncio.sleep(POLL_SECONDS)
                with suppress(Unavailable):
                    views = as_they_stand(self._client, iter(waiting))
                    waiting = [
                        view.id
                        async for view in views
                        if view.status == "disputed" or view.awaits_approval
                    ]
            await self._wait()

    async def _held(self) -> list[str]:
        views = as_they_stand(self._client, (entry.id for entry in self._unwritten()))
        return [view.id async for view in views if view.awaits_approval]

    async def _disputed(self) -> list[str]:
        ids = (entry.id for entry in self._unwritten())
        return [id async for id in disputes_among(self._client, ids)]

    async def _write_the_rest(self, seconds_a_page: float | None) -> None:
        entries = self._unwritten()
        while page := list(islice(entries, MAX_PAGE_ITEMS // 10)):
            async with asyncio.timeout(seconds_a_page):
                found = as_they_stand(self._client, (entry.id for entry in page))
                views = {view.id: view async for view in found}
            for entry in page:
                await self._write(entry, views.get(entry.id) or self._unsent(entry))

    def _unwritten(self) -> Iterator[Entry]:
        return islice(self._batch.spool.in_order(), self._tally.count, None)

    def _unsent(self, entry: Entry) -> TaskView:
        task = {"id": entry.id, "requester": self._client.name, "capability": ""}
        return TaskView(**task, status="unsubmitted", round=0, revision=0)

    async def _write(self, entry: Entry, view: TaskView) -> None:
        batch = self._batch
        if view.pruned:
            raise Conflict(
                f"the result of {batch.place(entry)} has just been pruned", reason="pruned"
            )
        result = identify(entry, batch) | _outcome(entry, view, self._is_table)
        if view.output_files:
            result["output_files"] = await self._files(entry, view)
        if self._shares_screen:
            self._meter.make_room()
        for write in self._writers:
            write(result)
        self._tally.add(view, batch.place(entry))
        if view.status == "accepted" and batch.contradicts_known_answer(entry, view.output):
            self._tally.add_contradiction(batch.place(entry))

    async def _files(self, entry: Entry, view: TaskView) -> Result:
        files = {name: file.model_dump() for name, file in view.output_files.items()}
        if root := self._batch.plan.out_files:
            if self._batch.is_folder:
                segments = self._batch.place(entry).split("/")
            else:
                segments = [folder_name(entry.name)]
            for name, path in (await save_files(self._client, view, root, segments)).items():
                files[name]["path"] = str(path)
        return files


async def _first_to_end(*work: Coroutine[Any, Any, None]) -> None:
    tasks = [asyncio.create_task(each) for each in work]
    try:
        ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
    for task in ended:
        task.result()


def _outcome(entry: Entry, view: TaskView, in_table: bool) -> Result:
    given = entry.fields
    # The file's own input, since a task that is reused may lack a column that is empty.
    head = {"status": view.status, "input": given.get("input")}
    if in_table and entry.row_json:
        head["input"] = json.loads(entry.row_json)
    elif given.get("expected") is not None:
        head["expected"] = given["expected"]
    return head | outcome_of(view)
