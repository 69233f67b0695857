"""Waits for the results of a batch, and writes them in the order of its file."""

import asyncio
import json
import sys
from collections.abc import AsyncIterator, Collection, Coroutine
from contextlib import aclosing, suppress
from itertools import islice
from typing import Any

from bidproof.batch.batch import Batch
from bidproof.batch.bill import unfinished
from bidproof.batch.current_results import as_they_stand, find_submission
from bidproof.batch.result_files import folder_name, save_files
from bidproof.batch.spool import Entry
from bidproof.batch.tally import Tally
from bidproof.client.client import Client
from bidproof.common.text import counted
from bidproof.errors import BidproofError, Conflict, Unavailable
from bidproof.protocol.requests import Progress
from bidproof.protocol.submissions import SubmissionView
from bidproof.protocol.tasks import SETTLED
from bidproof.protocol.views import Reason, TaskView
from bidproof.sheets.results import STDOUT, Result, Write, is_table, open_results, outcome_of
from bidproof_cli.batches.progress import Meter

_POLL_SECONDS = 1
_SILENCE_SECONDS = 5
_POLLS_TO_GIVE_UP = 3
_SILENT = Reason(kind="stuck", text="the market does not answer; this goes on when it is back")


def identify(entry: Entry, renames: bool) -> Result:
    """The user's own id and, where a batch renames, the one that `bidproof status` takes."""
    return {"id": entry.given_id or entry.id} | ({"task": entry.id} if renames else {})


class Collector:
    """`submissions` are those that hold the batch's unfinished tasks."""

    def __init__(self, client: Client, batch: Batch, submissions: Collection[str]) -> None:
        self.stopped: list[SubmissionView] = []
        # Why the work has stopped, if that is for lack of a verifier.
        self.lacking: str | None = None
        self._client = client
        self._batch = batch
        self._submissions = set(submissions)
        self._renames = batch.renames
        self._shares_screen = batch.plan.out == STDOUT and sys.stdout.isatty()
        self._is_table = is_table(batch.plan.out)
        self._tally = Tally()
        self._meter = Meter("done", batch.count)
        self._awaited = ""

    async def collect(self) -> Tally:
        """Write each row once it is settled or, if the work stops first, as it stands."""
        batch = self._batch
        with self._meter:
            if batch.can_be_corrected:
                await _first_to_end(self._outlast_audits(), self._watch())
            with open_results(batch.plan.out, batch.separator) as write:
                if not (self.stopped or self.lacking):
                    async with aclosing(self._client.results(batch.spool.ids())) as settled:
                        await _first_to_end(self._write(settled, write), self._watch())
                rest = islice(batch.spool.ids(), self._tally.count, None)
                await self._write(as_they_stand(self._client, rest), write)
        return self._tally

    async def _outlast_audits(self) -> None:
        """Keeps no result: the last task may expose the agent that did the first."""
        async with aclosing(self._client.results(self._batch.spool.ids())) as settled:
            for id in self._batch.spool.ids():
                self._awaited = id
                if submission := (await anext(settled)).submission:
                    self._submissions.add(submission)
        while True:
            with suppress(Unavailable):  # `_watch` tells the user
                if not any(view.audits for view in await self._views()):
                    return
            await asyncio.sleep(_POLL_SECONDS)

    async def _write(self, views: AsyncIterator[TaskView], write: Write) -> None:
        for entry in islice(self._batch.spool.in_order(), self._tally.count, None):
            self._awaited = entry.id
            view = await anext(views)
            if view.pruned:
                raise Conflict(f"the result of {self._batch.place(entry)} has just been pruned")
            result = identify(entry, self._renames) | _outcome(entry, view, self._is_table)
            if view.output_files:
                result["output_files"] = await self._files(entry, view)
            if self._shares_screen:
                self._meter.make_room()
            write(result)
            self._tally.add(view, self._batch.place(entry))
            if view.status == "accepted" and self._batch.contradicts_known_answer(
                entry, view.output
            ):
                self._tally.add_contradiction(self._batch.place(entry))

    async def _files(self, entry: Entry, view: TaskView) -> Result:
        files = {name: file.model_dump() for name, file in view.output_files.items()}
        if root := self._batch.plan.out_files:
            if self._batch.is_folder:
                segments = self._batch.place(entry).split("/")
            else:
                segments = [folder_name(entry.given_id or entry.id)]
            for name, path in (await save_files(self._client, view, root, segments)).items():
                files[name]["path"] = str(path)
        return files

    async def _watch(self) -> None:
        """Show progress, and return once nothing more will happen until someone acts."""
        done = overdue_polls = 0
        while not (self.stopped or self.lacking):
            awaited = self._awaited
            await asyncio.sleep(_POLL_SECONDS)
            reasons: list[Reason] = []
            try:
                async with asyncio.timeout(_SILENCE_SECONDS):
                    views = await self._views()
                    self.stopped = _stopped(views)
                    progress = await self._client.progress(self._batch.submission)
                    done = sum(progress.counts.get(status, 0) for status in SETTLED)
                    reasons = progress.waiting
                    overdue = _overdue(progress)
                    overdue_polls = overdue_polls + 1 if overdue else 0
                    self.lacking = overdue if overdue_polls >= _POLLS_TO_GIVE_UP else None
                    if audits := sum(view.audits for view in views):
                        auditing = f"waiting for {counted(audits, 'audit')}"
                        reasons = [Reason(kind="routine", text=auditing), *reasons]
                    # A resumed task counts toward the submission that it first came in.
                    if not reasons and awaited == self._awaited:
                        reasons = await self._why_it_waits(awaited)
            except (TimeoutError, Unavailable):
                reasons = [_SILENT]
            except BidproofError as error:
                reasons = [Reason(kind="stuck", text=str(error))]
            if not self.stopped:
                self._meter.show(min(max(done, self._tally.count), self._batch.count), reasons)

    async def _why_it_waits(self, id: str) -> list[Reason]:
        waiting = (await self._client.get(id)).waiting
        return [Reason(kind="routine", text=f"next result: {waiting}")] if waiting else []

    async def _views(self) -> list[SubmissionView]:
        found = [await find_submission(self._client, name) for name in sorted(self._submissions)]
        return [view for view in found if view]


def _overdue(progress: Progress) -> str | None:
    """What the tasks lack, once they have waited all of `verify.wait` and nothing else runs."""
    lacking = (reason.text for reason in progress.waiting if reason.overdue)
    return None if progress.counts.get("running") else next(lacking, None)


def _stopped(views: list[SubmissionView]) -> list[SubmissionView]:
    """The submissions that have stopped, once none of the others has work left."""
    with_work = [view for view in views if unfinished(view.counts) or view.audits]
    return with_work if all(view.stopped for view in with_work) else []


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
    # The file's own input, because the ledger does not keep the order of its columns.
    head = {"status": view.status, "input": given.get("input")}
    if in_table and entry.row_json:
        head["input"] = json.loads(entry.row_json)
    elif given.get("expected") is not None:
        head["expected"] = given["expected"]
    return head | outcome_of(view)
