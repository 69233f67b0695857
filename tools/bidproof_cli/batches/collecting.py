"""Waits for the results of a batch, and writes them in the order of its file."""

import asyncio
import sys
from contextlib import aclosing
from typing import NoReturn

from bidproof.client import Client
from bidproof.errors import BidproofError, Unavailable
from bidproof.tasks import SETTLED
from bidproof.views import TaskView
from bidproof_cli.batches.batch import Batch
from bidproof_cli.batches.progress import Meter
from bidproof_cli.batches.spool import Entry
from bidproof_cli.batches.tally import Tally
from bidproof_cli.files.writing import STDOUT, Result, open_results

_POLL_SECONDS = 1
_SILENCE_SECONDS = 5
_OUTCOME_FIELDS = (
    "output",
    "agent",
    "round",
    "verifiers",
    "basis",
    "result_hash",
    "answers",
    "cost",
    "error",
)


def identify(entry: Entry, renames: bool) -> Result:
    """The user's own id and, where a batch renames, the one that `bidproof status` takes."""
    return {"id": entry.given_id or entry.id} | ({"task": entry.id} if renames else {})


class Collector:
    def __init__(self, client: Client, batch: Batch) -> None:
        self._client = client
        self._batch = batch
        self._tally = Tally()
        self._meter = Meter("done", batch.count)
        self._awaited = ""

    async def collect(self) -> Tally:
        watching = asyncio.create_task(self._show_progress())
        try:
            with self._meter:
                await self._write_results()
        finally:
            watching.cancel()
        return self._tally

    async def _write_results(self) -> None:
        batch, renames = self._batch, self._batch.renames
        shares_screen = batch.out == STDOUT and sys.stdout.isatty()
        with open_results(batch.out, batch.separator) as write:
            async with aclosing(self._client.results(batch.spool.ids())) as views:
                for entry in batch.spool.in_order():
                    self._awaited = entry.id
                    view = await anext(views)
                    if shares_screen:
                        self._meter.make_room()
                    write(identify(entry, renames) | _outcome(entry, view))
                    self._tally.add(view, entry.line)

    async def _show_progress(self) -> NoReturn:
        done = 0
        while True:
            awaited = self._awaited
            await asyncio.sleep(_POLL_SECONDS)
            reasons: list[str] = []
            try:
                async with asyncio.timeout(_SILENCE_SECONDS):
                    progress = await self._client.progress(self._batch.submission)
                    done = sum(progress.counts.get(status, 0) for status in SETTLED)
                    reasons = progress.waiting
                    # A resumed task counts toward the submission that it first came in.
                    if not reasons and awaited == self._awaited:
                        waiting = (await self._client.get(awaited)).waiting
                        reasons = [waiting] if waiting else []
            except (TimeoutError, Unavailable):
                reasons = ["the market does not answer; this goes on when it is back"]
            except BidproofError as error:
                reasons = [str(error)]
            self._meter.show(min(max(done, self._tally.count), self._batch.count), reasons)


def _outcome(entry: Entry, view: TaskView) -> Result:
    fields = view.model_dump(include=set(_OUTCOME_FIELDS))
    # The file's own input, because the ledger does not keep the order of its columns.
    head = {"status": view.status, "input": entry.fields.get("input")}
    return head | {name: fields[name] for name in _OUTCOME_FIELDS}
