"""Writes a batch's disputes to a sheet, and carries out what a person has filled in there."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

from bidproof.batch.batch import Batch
from bidproof.batch.children import disputed_children
from bidproof.batch.current_results import as_they_stand
from bidproof.batch.review_cells import CHOICE, KEY, OWN_ANSWER, ROW_KEYS, Filled, keys_of, rows_of
from bidproof.batch.review_file import ReviewFile
from bidproof.batch.spool import Entry
from bidproof.client.client import Client
from bidproof.common.text import counted
from bidproof.decisions.definition import NEEDS_ATTENTION
from bidproof.decisions.views import Decision
from bidproof.errors import Conflict, Invalid, NotFound, Unavailable
from bidproof.protocol.fields import with_values
from bidproof.protocol.schemas import check_output
from bidproof.protocol.views import TaskView

_AT_ONCE = 100
# The ledger and the decisions service hear from each other a moment after a change.
_POLL_SECONDS, _POLLS = 0.1, 300

# The first line that is filled in for a dispute, and what all its lines say.
_Entry = tuple[int, Decision, dict[str, Any]]


class ReviewSheet:
    def __init__(self, client: Client, batch: Batch, path: str) -> None:
        self._client = client
        self._batch = batch
        self._path = path
        self._file = ReviewFile(path, batch.separator)

    async def carry_out(self) -> list[str]:
        """Settle the disputes that are filled in, and return what to tell. A fault settles none."""
        settled, unused = [], []
        entries, partly_filled = await self._entries()
        for line, decision, response in entries:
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
        if partly_filled:
            lines.append(
                f"{self._path}: {counted(len(partly_filled), 'dispute')} not settled, first at "
                f"line {partly_filled[0]}: fill in the rows of its other fields too"
            )
        if unused:
            lines.append(
                f"{self._path}: {counted(len(unused), 'filled-in row')} not used, first at line "
                f"{unused[0]}: the dispute was already settled otherwise, or its task was redone"
            )
        return lines

    async def write(self) -> str:
        """List the open disputes, and return the step that settles them. Keeps what was typed."""
        with self._file.listing() as list_row:
            async for place, input, decision in self._disputes():
                assert decision.dispute
                for row in rows_of(place, input, decision.id, decision.dispute):
                    list_row(row[KEY], row)
        return (
            f"in {self._path}, put an answer's number, retry or fail under {CHOICE!r}, or fill in "
            f"{OWN_ANSWER!r}. Save it, and run the same command again"
        )

    async def _entries(self) -> tuple[list[_Entry], list[int]]:
        """Those that settle a dispute, and the lines of those that lack a field."""
        entries: dict[str, _Entry] = {}
        for line, _, filled in self._file.rows():
            if filled.is_blank or filled.key.startswith(ROW_KEYS):
                continue
            with self._at_line(line):
                decision, response = await self._understand(filled)
                first, _, earlier = entries.get(decision.id, (line, decision, response))
                if not (merged := _merged(earlier, response)):
                    raise Invalid(f"line {first} decides the same dispute otherwise")
                entries[decision.id] = first, decision, merged
        whole, partial = [], []
        for line, decision, response in entries.values():
            with self._at_line(line):
                if completed := _completed(decision, response):
                    whole.append((line, decision, completed))
                elif decision.status in NEEDS_ATTENTION:
                    partial.append(line)
        return whole, partial

    @contextmanager
    def _at_line(self, line: int) -> Iterator[None]:
        try:
            yield
        except Invalid as error:
            raise Invalid(f"{self._path}: line {line}: {error}") from None

    async def _understand(self, filled: Filled) -> tuple[Decision, dict[str, Any]]:
        try:
            decision = await self._client.decisions.get(filled.decision)
            if decision.dispute and filled.key in keys_of(decision.id, decision.dispute):
                return decision, filled.response(decision.dispute)
        except NotFound:
            pass
        raise Invalid(f"its {KEY!r} was changed, or the sheet is from another market")

    async def _disputes(self) -> AsyncIterator[tuple[str, Any, Decision]]:
        """Each with its place in the file, and its input."""
        rows = self._batch.spool.in_order()
        while page := list(islice(rows, _AT_ONCE)):
            entries = {entry.id: entry for entry in page}
            disputed = [each async for each in self._disputed(entries)]
            for start in range(0, len(disputed), _AT_ONCE):
                some = disputed[start : start + _AT_ONCE]
                decisions = await asyncio.gather(*(self._decision_on(view) for *_, view in some))
                for (place, input, _), decision in zip(some, decisions, strict=True):
                    yield place, input, decision

    async def _disputed(
        self, entries: dict[str, Entry]
    ) -> AsyncIterator[tuple[str, Any, TaskView]]:
        async for view in as_they_stand(self._client, iter(entries)):
            place = self._batch.place(entry := entries[view.id])
            if view.status == "disputed":
                yield place, entry.fields.get("input"), view
            items = disputed_children(view)
            async for child in as_they_stand(self._client, iter(items)):
                if child.status == "disputed":
                    yield f"{place}, item {items[child.id]}", child.input, child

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


def _merged(one: dict[str, Any], other: dict[str, Any]) -> dict[str, Any] | None:
    """None if two lines of one dispute contradict each other."""
    if "values" not in one or "values" not in other:
        return one if one == other else None
    values = one["values"] | other["values"]
    return {"values": values} if values == other["values"] | one["values"] else None


def _completed(decision: Decision, response: dict[str, Any]) -> dict[str, Any] | None:
    """With the values of fields made into an output. None if one is still lacking."""
    if not (dispute := decision.dispute) or "values" not in response:
        return response
    if len(values := response["values"]) < len(dispute.fields):
        return None
    output = with_values(dispute.draft, dispute.fields, [values[f.pointer] for f in dispute.fields])
    check_output(dispute.output_schema, output)
    return {"output": output}


def _has_decided(decision: Decision, response: dict[str, Any]) -> bool:
    given = decision.response
    if given is None or decision.review is None or decision.review.verdict != "accept":
        return False
    return response in ({"option_id": given.option_id}, {"output": given.output})
