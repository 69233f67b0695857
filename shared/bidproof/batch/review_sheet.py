"""Writes a batch's disputes to a sheet, and carries out what a person has filled in there."""

import asyncio
from collections.abc import AsyncIterator
from itertools import islice
from typing import Any

from bidproof.batch.batch import Batch
from bidproof.batch.current_results import as_they_stand
from bidproof.batch.review_cells import CHOICE, KEY, OWN_ANSWER, ROW_KEYS, Filled, key_of, row_of
from bidproof.batch.review_file import ReviewFile
from bidproof.batch.spool import Entry
from bidproof.client.client import Client
from bidproof.common.text import counted
from bidproof.decisions.views import Decision
from bidproof.errors import Conflict, Invalid, NotFound, Unavailable
from bidproof.protocol.views import TaskView

_AT_ONCE = 100
# The ledger and the decisions service hear from each other a moment after a change.
_POLL_SECONDS, _POLLS = 0.1, 300


class ReviewSheet:
    def __init__(self, client: Client, batch: Batch, path: str) -> None:
        self._client = client
        self._batch = batch
        self._path = path
        self._file = ReviewFile(path, batch.separator)

    async def carry_out(self) -> list[str]:
        """Settle the disputes that are filled in, and return what to tell. A fault settles none."""
        settled, unused = [], []
        for line, decision, response in await self._entries():
            if _has_decided(decision, response):
                continue
            try:
                await self._client.decisions.respond_and_accept(
                    decision.id, expected_revision=decision.revision, **response
                )
                settled.append(decision)
            except Conflict:
                unused.append(line)
        for decision in settled:
            await self._until_task_has_moved(decision)
        lines = [f"{self._path}: {counted(len(settled), 'dispute')} settled"] * bool(settled)
        if unused:
            lines.append(
                f"{self._path}: {counted(len(unused), 'filled-in row')} not used, first at line "
                f"{unused[0]}: the dispute was already settled otherwise, or its task was redone"
            )
        return lines

    async def write(self) -> str:
        """List the open disputes, and return the step that settles them. Keeps what was typed."""
        with self._file.listing() as list_row:
            async for entry, decision in self._disputes():
                assert decision.dispute
                place, input = self._batch.place(entry), entry.fields.get("input")
                row = row_of(place, input, decision.id, decision.dispute)
                list_row(row[KEY], row)
        return (
            f"in {self._path}, put an answer's number, retry or fail under {CHOICE!r}, or fill in "
            f"{OWN_ANSWER!r}. Save it, and run the same command again"
        )

    async def _entries(self) -> list[tuple[int, Decision, dict[str, Any]]]:
        entries: dict[str, tuple[int, Decision, dict[str, Any]]] = {}
        for line, _, filled in self._file.rows():
            if filled.is_blank or filled.key.startswith(ROW_KEYS):
                continue
            try:
                decision, response = await self._understand(filled)
                first, _, earlier = entries.setdefault(decision.id, (line, decision, response))
                if earlier != response:
                    raise Invalid(f"line {first} decides the same dispute otherwise")
            except Invalid as error:
                raise Invalid(f"{self._path}: line {line}: {error}") from None
        return list(entries.values())

    async def _understand(self, filled: Filled) -> tuple[Decision, dict[str, Any]]:
        try:
            decision = await self._client.decisions.get(filled.decision)
            if decision.dispute and key_of(decision.id, decision.dispute) == filled.key:
                return decision, filled.response(decision.dispute)
        except NotFound:
            pass
        raise Invalid(f"its {KEY!r} was changed, or the sheet is from another market")

    async def _disputes(self) -> AsyncIterator[tuple[Entry, Decision]]:
        rows = self._batch.spool.in_order()
        while page := list(islice(rows, _AT_ONCE)):
            entries = {entry.id: entry for entry in page}
            views = as_they_stand(self._client, iter(entries))
            disputed = [view async for view in views if view.status == "disputed"]
            decisions = await asyncio.gather(*map(self._decision_on, disputed))
            for view, decision in zip(disputed, decisions, strict=True):
                yield entries[view.id], decision

    async def _decision_on(self, task: TaskView) -> Decision:
        decisions = self._client.decisions
        for _ in range(_POLLS):
            async for each in decisions.all(task_id=task.id):
                if each.is_dispute and each.task == f"{task.requester}/{task.id}":
                    decision = await decisions.get(each.id)
                    if decision.dispute and decision.dispute.task_revision == task.revision:
                        return decision
            await asyncio.sleep(_POLL_SECONDS)
        raise Unavailable(f"the decisions service has not taken up the dispute of {task.id}")

    async def _until_task_has_moved(self, decision: Decision) -> None:
        """Or the batch would take the row for one that is still disputed."""
        assert decision.dispute and decision.task_id
        for _ in range(_POLLS):
            task = await self._client.get(decision.task_id)
            if (task.status, task.revision) != ("disputed", decision.dispute.task_revision):
                return
            await asyncio.sleep(_POLL_SECONDS)
        raise Unavailable(f"the ledger has not carried out {decision.id}; run this again")


def _has_decided(decision: Decision, response: dict[str, Any]) -> bool:
    given = decision.response
    if given is None or decision.review is None or decision.review.verdict != "accept":
        return False
    return response in ({"option_id": given.option_id}, {"output": given.output})
