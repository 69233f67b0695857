"""Gives each row its task: one that it has had and that still stands, or else a new one."""

import asyncio
import json
import uuid
from collections import Counter, deque
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import islice
from typing import Any

from bidproof.batch import reuse
from bidproof.batch.batch import Batch
from bidproof.batch.current_results import as_they_stand
from bidproof.batch.ids import content_in_0_1_0, later_id, without_empty_fields
from bidproof.batch.offers import Offers
from bidproof.batch.reporter import Meter
from bidproof.batch.spool import Entry
from bidproof.client.client import Client
from bidproof.errors import Invalid
from bidproof.protocol.batch_rows import Digests, RowTask
from bidproof.protocol.files import content_hash
from bidproof.protocol.json_values import canonical
from bidproof.protocol.schemas import check_output
from bidproof.protocol.tasks import DECIDED, FINAL, SETTLED, UNCHECKED, Task

_FRESH_DIGITS = 12
_PAGES_ASKED_AHEAD = 2

# By the name of a row.
Found = dict[str, list[RowTask]]


@dataclass
class Matches:
    """How many rows fare in each way."""

    new: int = 0
    # By the reason.
    again: Counter[str] = field(default_factory=Counter)
    # By their tasks' status, `decided`, or `retried`.
    kept: Counter[str] = field(default_factory=Counter)
    # By the submission that their latest tasks are in: all of them, and those with work left.
    known: Counter[str] = field(default_factory=Counter)
    unfinished: Counter[str] = field(default_factory=Counter)
    # The text that sets this run's answers apart, under `--fresh`.
    fresh: str | None = None


class Matcher:
    def __init__(self, client: Client, batch: Batch, offers: Offers) -> None:
        self._client = client
        self._batch = batch
        self._offers = offers
        self._matches = Matches()
        self._has_older = False
        self._digests: dict[bytes, Digests] = {}
        self._more_json = cache(lambda capability, pool: json.dumps(self._more(capability, pool)))

    async def match(self, meter: Meter) -> Matches:
        batch = self._batch
        self._has_older = await self._client.rows.has_older()
        await self._match_outsiders()
        if batch.plan.fresh:
            self._matches.fresh = await self._freshness()
        done = 0
        async with aclosing(self._pages()) as pages:
            async for page, found in pages:
                self._match_new([entry for entry in page if not found[entry.name]])
                for entry in page:
                    if tasks := found[entry.name]:
                        await self._match(entry, tasks)
                meter.show(done := done + len(page))
        return self._matches

    async def _pages(self) -> AsyncGenerator[tuple[list[Entry], Found]]:
        """Each with its rows' tasks. The ledger looks up the next ones while one is matched."""
        pages = self._batch.entries()
        asked: deque[tuple[list[Entry], asyncio.Task[Found]]] = deque()
        try:
            while True:
                for page in islice(pages, _PAGES_ASKED_AHEAD + 1 - len(asked)):
                    asked.append((page, asyncio.create_task(self._tasks_of(page))))
                if not asked:
                    return
                page, asking = asked.popleft()
                yield page, await asking
        finally:
            for _, asking in asked:
                asking.cancel()
            await asyncio.gather(*(asking for _, asking in asked), return_exceptions=True)

    async def _match_outsiders(self) -> None:
        """A need or parent that is no row of this file means that row's latest task."""
        spool = self._batch.spool
        names = {*self._batch.outside_needs, *self._batch.parents}
        found = await self._client.rows.tasks_of(n for n in names if not spool.named(n))
        for name, tasks in found.items():
            latest = next((task for task in tasks if not task.superseded), tasks[0])
            spool.match(name, latest.id, None, retries=False)

    async def _freshness(self) -> str:
        """That of the last fresh run of the same rows if it was cut short, or else a new one."""
        batch, last, is_whole, submission = self._batch, None, True, None
        start = f"{batch.content_digest[:_FRESH_DIGITS]}-{batch.count}-"
        for page in batch.entries():
            for tasks in (await self._tasks_of(page)).values():
                latest = next((task for task in tasks if not task.superseded), None)
                if latest and latest.basis in DECIDED and not batch.plan.forget_decisions:
                    continue
                fresh = latest and latest.reuse and latest.reuse.fresh
                last = last or (fresh if fresh and fresh.startswith(start) else None)
                if not last:  # rows are submitted in this order, so no later one has it
                    return start + uuid.uuid4().hex[:_FRESH_DIGITS]
                is_whole &= fresh == last and latest is not None and latest.status in SETTLED
                submission = submission or (latest and latest.submission)
        if is_whole and submission:  # a running market finishes the tasks without the command
            is_whole = not (await self._client.rows.layout(submission)).is_awaited
        return last if last and not is_whole else start + uuid.uuid4().hex[:_FRESH_DIGITS]

    async def _tasks_of(self, page: Sequence[Entry]) -> Found:
        unnamed = (entry for entry in page if self._has_older and entry.given_id is None)
        contents = {e.name: content_in_0_1_0(e.name, self._batch.task(e)) for e in unnamed}
        found = await self._client.rows.tasks_of((entry.name for entry in page), contents)
        return {entry.name: found.get(entry.name, []) for entry in page}

    def _match_new(self, entries: Sequence[Entry]) -> None:
        """A row that has had no task needs no `Task` yet."""
        terms = map(self._batch.terms_of, entries)
        more = (self._more_json(each["capability"], each.get("pool")) for each in terms)
        self._batch.spool.match_new(zip((entry.name for entry in entries), more, strict=True))
        self._matches.new += len(entries)

    async def _match(self, entry: Entry, tasks: list[RowTask]) -> None:
        batch, matches = self._batch, self._matches
        task = batch.task(entry)
        if task.approval is None and (question := reuse.unmet_approval(tasks)):
            task = Task.from_python(
                {**task.stated_terms, "input": task.input, "approval": question}
            )
        alike = await self._with_the_same_input(entry, task, tasks)
        chosen, reason = reuse.choose(await self._wanted(entry, task, alike), alike, self._offers)
        if chosen and chosen.submission:
            matches.known[chosen.submission] += 1
        if chosen and not reason:
            self._keep(entry, chosen)
        else:
            self._replace(entry, task, tasks[0], alike, reason)
        for other in tasks:
            if other.superseded or (other is chosen and not reason):
                continue
            # A fresh run is a submission of its own, and the last one must not go on beside it.
            is_anyones = matches.fresh and other in alike and other.status not in FINAL
            if is_anyones or other.submission:
                batch.spool.note_change(other.id, None if is_anyones else other.submission)

    def _keep(self, entry: Entry, task: RowTask) -> None:
        batch, matches = self._batch, self._matches
        # A dispute counts as a failure if nobody disagreed, and it only went unchecked.
        is_unchecked = task.status == "disputed" and task.failure_class in UNCHECKED
        retries = batch.plan.retry_failed and (task.status == "failed" or is_unchecked)
        is_decided = task.status == "accepted" and task.basis in DECIDED
        matches.kept["retried" if retries else "decided" if is_decided else task.status] += 1
        if task.submission and (retries or task.status not in SETTLED):
            matches.unfinished[task.submission] += 1
        if task.superseded:
            batch.spool.note_change(task.id, None, is_restored=True)
        batch.spool.match(entry.name, task.id, None, retries=retries)

    def _replace(
        self, entry: Entry, task: Task, latest: RowTask, alike: list[RowTask], reason: str | None
    ) -> None:
        more = self._more(task.capability, task.pool)
        more["reuse"]["row"] = entry.name
        if task.approval:
            more["approval"] = task.approval
        if reason:
            self._matches.again[reason] += 1
            more["reuse"]["replaces"] = alike[0].id
            if alike[0].pruned or (self._batch.plan.retry_failed and alike[0].status == "failed"):
                more["reuse"].setdefault("fresh", alike[0].id)
        else:
            self._matches.new += 1
        if not self._states_expected(entry):
            known = reuse.remembered_answer(alike)
            with suppress(Invalid):  # the new policy may have no use for one
                if known is not None:
                    Task.from_python({**task.stated_terms, "expected": known})
                    more["expected"] = known
        id = later_id(entry.name, f"{latest.id}\0{task.fingerprint}\0{canonical(more)!r}")
        self._batch.spool.match(entry.name, id, more, retries=False)

    def _more(self, capability: str, pool: str | None) -> dict[str, Any]:
        fresh = {"fresh": self._matches.fresh} if self._matches.fresh else {}
        return {"reuse": {"lineup": self._offers.lineup(capability, pool), **fresh}}

    async def _with_the_same_input(
        self, entry: Entry, task: Task, tasks: list[RowTask]
    ) -> list[RowTask]:
        if entry.given_id is None:
            return tasks  # its name is a hash of its input
        input_hash = content_hash(task.canonical_input, task.files)
        same = {each.id for each in tasks if each.input_hash == input_hash}
        wanted = canonical(without_empty_fields(task.input))
        others = (each.id for each in tasks if each.id not in same and not each.pruned)
        async for view in as_they_stand(self._client, others):
            if canonical(without_empty_fields(view.input)) == wanted and view.files == task.files:
                same.add(view.id)
        return [each for each in tasks if each.id in same]

    async def _wanted(self, entry: Entry, task: Task, earlier: list[RowTask]) -> reuse.Wanted:
        digests = self._digests_of(task)
        wanted = reuse.Wanted(
            task.capability,
            task.pool,
            digests,
            task.expected,
            self._states_expected(entry),
            self._matches.fresh,
            keeps_decisions=not self._batch.plan.forget_decisions,
            reference=task.reference,
            approval=task.approval,
        )
        decided = [each for each in earlier if each.basis in DECIDED]
        reshaped = {each.id for each in decided if each.digests.schema != digests.schema}
        doubted = {each.id for each in decided if task.expected not in (None, each.expected)}
        if not (reshaped or doubted):
            return wanted
        fitting, overruled = set(), set(doubted)
        async for view in as_they_stand(self._client, iter(reshaped | doubted)):
            with suppress(Invalid):
                check_output(task.output_schema, view.output)
                fitting.add(view.id)
            with suppress(Invalid):
                if view.id in doubted and task.verify.compare.agree(task.expected, view.output):
                    overruled.remove(view.id)
        return replace(
            wanted, fitting_decisions=frozenset(fitting), overruled_decisions=frozenset(overruled)
        )

    def _digests_of(self, task: Task) -> Digests:
        """Most rows share their terms."""
        terms = canonical(task.stated_terms)
        if terms not in self._digests:
            self._digests = {terms: Digests.of(task)}
        return self._digests[terms]

    def _states_expected(self, entry: Entry) -> bool:
        return self._batch.drafter.known.column is not None or "expected" in entry.fields
