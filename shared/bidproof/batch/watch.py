"""Follows a batch's progress, and knows when nothing more will happen until someone acts."""

import asyncio
import time
from collections import Counter
from collections.abc import Collection

from bidproof.batch.batch import Batch
from bidproof.batch.bill import unfinished
from bidproof.batch.current_results import find_submission
from bidproof.batch.reach_watch import ReachWatch
from bidproof.batch.reporter import Meter
from bidproof.client.client import Client
from bidproof.common.text import counted
from bidproof.errors import BidproofError, Unavailable
from bidproof.protocol.requests import Progress
from bidproof.protocol.submissions import SubmissionView
from bidproof.protocol.views import Reason

POLL_SECONDS = 1
_SILENCE_SECONDS = 5
# A state has to last, since the ledger passes endings on to dependants a batch at a time.
_POLLS_TO_GIVE_UP = 3
_POLLS_TO_TELL_STOP = 10
# While this many results come in between polls, nothing has stopped, and most polls are left out.
_BRISK_RESULTS = 100
_POLLS_LEFT_OUT = 4
_SILENT = Reason(kind="stuck", text="the market does not answer; this goes on when it is back")
_AT_WORK = ("pending", "running", "verifying")


class Watch:
    """`submissions` are those that hold the batch's unfinished tasks."""

    def __init__(
        self, client: Client, batch: Batch, submissions: Collection[str], meter: Meter
    ) -> None:
        self.submissions = set(submissions)
        # The task whose result is next, and how many came before it.
        self.awaited = ""
        self.done = 0
        self.stopped: list[SubmissionView] = []
        # Why the work has stopped, if that is for lack of an agent.
        self.lacking: str | None = None
        self._client = client
        self._batch = batch
        self._meter = meter
        self._reach = ReachWatch(client, batch)
        self._polls: Counter[str] = Counter()
        self._patience = max(terms.verify.wait for terms in batch.demands)
        self._moved_at = time.monotonic()
        self._counts: dict[str, int] = {}

    async def until_stopped(self) -> None:
        """Show progress, and return once only a person, a limit or an agent could move things."""
        self.stopped, self.lacking, self._moved_at = [], None, time.monotonic()
        self._polls.clear()
        left = self._batch.count
        reasons: list[Reason] = []
        while True:
            left_before = left
            for left_out in range(_POLLS_LEFT_OUT + 1):
                awaited, done = self.awaited, self.done
                await asyncio.sleep(POLL_SECONDS)
                if self.done - done < _BRISK_RESULTS or left_out == _POLLS_LEFT_OUT:
                    break
                reasons = [each for each in reasons if each.kind != "routine" and each != _SILENT]
                self._meter.show(max(self._batch.count - left, self.done), reasons)
            try:
                async with asyncio.timeout(_SILENCE_SECONDS):
                    views = await self.views()
                    progress = await self._client.progress(self._batch.submission)
                    if await self._has_stopped(views, progress):
                        return
                    left = sum(unfinished(view.row_counts) for view in views)
                    reasons = _audits(views) + _items(views) + progress.waiting
                    # A resumed task counts toward the submission that it first came in.
                    if not reasons and awaited and awaited == self.awaited:
                        reasons = await self._why_it_waits(awaited)
                    if left < left_before:  # nobody wonders about a batch that is moving
                        reasons = [reason for reason in reasons if reason.kind != "routine"]
                    reasons = self._without_new_stops(reasons)
                    reasons = await self._reach.reasons(progress) + reasons
            except (TimeoutError, Unavailable):
                reasons = [_SILENT]
            except BidproofError as error:
                reasons = [Reason(kind="stuck", text=str(error))]
            self._meter.show(max(self._batch.count - left, self.done), reasons)

    async def views(self) -> list[SubmissionView]:
        found = [await find_submission(self._client, name) for name in sorted(self.submissions)]
        return [view for view in found if view]

    async def _has_stopped(self, views: list[SubmissionView], progress: Progress) -> bool:
        with_work = [view for view in views if _at_work(view.counts) or view.audits]
        if with_work and all(view.stopped for view in with_work):
            self.stopped = with_work
            return True
        is_blocked = not with_work and any(view.counts.get("blocked") for view in views)
        if is_blocked and self._batch.outside_needs:
            is_blocked = not _at_work((await self._client.progress()).counts)
        if self._lasts("blocked", is_blocked):
            return True
        if len(with_work) == 1 and with_work[0].name != self._batch.submission:
            progress = await self._client.progress(with_work[0].name)
        lacking = self._lack_of_agents(progress)
        self.lacking = lacking if self._lasts("lacking", bool(lacking)) else None
        return bool(self.lacking)

    def _lack_of_agents(self, progress: Progress) -> str | None:
        """What the tasks lack, once nothing else runs.

        Agents that are away get all of `verify.wait`. Those that have stopped get no time.
        """
        now, waiting = time.monotonic(), progress.waiting
        is_stuck = all(reason.kind in ("stuck", "limit") for reason in waiting)
        has_moved = progress.counts != self._counts
        if has_moved or not is_stuck:
            self._counts, self._moved_at = progress.counts, now
        if progress.counts.get("running"):
            return None
        # While checks are under way, only the verifier knows whether they will end.
        is_idle = not progress.counts.get("verifying") or any(r.overdue for r in waiting)
        if stopped := [reason.text for reason in waiting if reason.stopped]:
            if has_moved:
                return None
            if is_idle:
                return max(stopped, key=len)
        has_waited = now - self._moved_at > self._patience
        lacking = (r for r in waiting if r.overdue or (r.kind == "stuck" and has_waited))
        return next((reason.text for reason in lacking), None)

    def _lasts(self, state: str, holds: bool, polls: int = _POLLS_TO_GIVE_UP) -> bool:
        self._polls[state] = (self._polls[state] + 1) * holds
        return self._polls[state] >= polls

    def _without_new_stops(self, reasons: list[Reason]) -> list[Reason]:
        """An agent's stop mostly ends the batch, whose last lines then say why."""
        if self._lasts("stopped", any(reason.stopped for reason in reasons), _POLLS_TO_TELL_STOP):
            return reasons
        return [reason for reason in reasons if not reason.stopped]

    async def _why_it_waits(self, id: str) -> list[Reason]:
        waiting = (await self._client.get(id)).waiting
        return [Reason(kind="routine", text=f"next result: {waiting}")] if waiting else []


def _at_work(counts: dict[str, int]) -> bool:
    return any(counts.get(status) for status in _AT_WORK)


def _items(views: list[SubmissionView]) -> list[Reason]:
    """The meter counts rows, and one with `for_each` may take long."""
    items = sum(sum(view.child_counts.values()) for view in views)
    left = sum(unfinished(view.child_counts) for view in views)
    text = f"{items - left:,} of {counted(items, 'item')} under for_each done"
    return [Reason(kind="routine", text=text)] * bool(left)


def _audits(views: list[SubmissionView]) -> list[Reason]:
    audits = sum(view.audits for view in views)
    return [Reason(kind="routine", text=f"waiting for {counted(audits, 'audit')}")] * bool(audits)
