"""Has one agent, whose answers are taken as right, review the rows that a certificate asks for."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from bidproof.batch.certify.certifier import Certifier
from bidproof.batch.certify.questions import Question, Questions
from bidproof.batch.certify.reference_faults import faults_of
from bidproof.batch.certify.rows import Row
from bidproof.batch.certify.standing import Standing
from bidproof.batch.current_results import as_they_stand
from bidproof.batch.reporter import Reporter
from bidproof.certificates.requests import RowVerdict
from bidproof.client.client import Client
from bidproof.common.text import counted, printable
from bidproof.errors import Conflict, Invalid
from bidproof.protocol.batch_rows import LOCAL_POOL, REFERENCE_TASK
from bidproof.protocol.json_values import sha256
from bidproof.protocol.views import CapabilityView, TaskView

_POLL_SECONDS = 0.2
_ABSENT_SECONDS = 30
_TRIES = 3
# It is dear, and nobody else could take a round that it loses.
_MOST_ROUNDS = 2
_KEPT_TERMS = (
    "capability",
    "needs",
    "approval",
    "parent",
    "objective",
    "files",
    "output_schema",
    "timeout",
)


async def offers_of(client: Client, reference: str) -> dict[str, CapabilityView]:
    """By capability. Empty if it is offline."""
    agents = {agent.principal.name: agent for agent in await client.agents()}
    if not (agent := agents.get(reference)):
        raise Invalid(f"--reference is {reference}, but the agents are {', '.join(agents)}")
    offers = agent.capabilities.items()
    return {name: o for name, o in offers if agent.online and o.offered and o.price is not None}


async def review_by_reference(certifier: Certifier, reference: str, reporter: Reporter) -> Standing:
    """Go on until the goal is reached, or something is in the way.

    If that is rows which it fails on, they are the `questions` of what is returned.
    """
    reviewer = _Reviewer(certifier, reference, reporter)
    standing = await certifier.advance()
    if outdated := [] if standing.obstacle else await reviewer.outdated():
        reporter.say(
            f"{reference} has changed, so it reviews {counted(len(outdated), 'row')} again"
        )
        if obstacle := await reviewer.review(outdated) or reviewer.failure:
            return Standing(standing.goal, obstacle=obstacle)
        standing = await certifier.advance_after_rechecks()
    if standing.questions:
        reporter.say(f"{reference} reviews: {standing.outlook()}")
    tries = 0
    while standing.questions and standing.goal and standing.goal.reference == reference:
        asked = [each for each in standing.questions if each.id not in reviewer.failed]
        if not asked:
            return replace(standing, obstacle=f"{reviewer.failure}; {standing.outlook()}")
        obstacle = await reviewer.review(asked)
        standing = await certifier.advance_after_rechecks()
        is_stuck = [each.id for each in asked] == [each.id for each in standing.questions]
        tries = tries + 1 if is_stuck else 0
        if tries == _TRIES:
            obstacle = obstacle or f"the market does not take the answers of {reference}"
        if obstacle and not standing.is_done:
            return replace(standing, questions=[], obstacle=f"{obstacle}; {standing.outlook()}")
    return standing


class _Reviewer:
    def __init__(self, certifier: Certifier, reference: str, reporter: Reporter) -> None:
        # By row, why it gave no usable answer.
        self.failed: dict[str, str] = {}
        self._certifier = certifier
        self._client = certifier.client
        self._reference = reference
        self._reporter = reporter

    @property
    def failure(self) -> str | None:
        for id, why in self.failed.items():
            rows = counted(len(self.failed), "row")
            return printable(f"{self._reference} failed on {rows}, such as {id} ({why})")
        return None

    async def outdated(self) -> list[Question]:
        """The rows that it reviewed before it was edited."""
        offers, rows = await offers_of(self._client, self._reference), self._certifier.rows
        reviewed = (rows[id] for id in await self._certifier.last_reviewed_by(self._reference))
        by_task = {
            self._task(row, offers[row.terms.capability])["id"]: row
            for row in reviewed
            if row.terms.capability in offers
        }
        async for task in as_they_stand(self._client, iter(list(by_task))):
            if task.status == "accepted":
                del by_task[task.id]
        questions = Questions(list(rows.values())) if by_task else None
        return [questions.about(row, None) for row in by_task.values() if questions]

    async def review(self, questions: Sequence[Question]) -> str | None:
        """Returns why it cannot go on with other rows."""
        offers, rows = await offers_of(self._client, self._reference), self._certifier.rows
        if lacking := {rows[each.id].terms.capability for each in questions} - offers.keys():
            return f"{self._reference} is not online with a handler for {min(lacking)}"
        tasks = [self._task(rows[q.id], offers[rows[q.id].terms.capability]) for q in questions]
        asked = {task["id"]: question for task, question in zip(tasks, questions, strict=True)}
        for submitted in await self._client.submit_many(tasks):
            if submitted.status in ("failed", "cancelled"):
                await self._client.retry(submitted.id)
        ended, obstacle = await self._wait(list(asked))
        # They stay on the bill, but are no rows of the batch.
        await self._client.rows.supersede(asked)
        faults = faults_of({asked[id].id: task for id, task in ended.items()}, rows)
        self.failed |= faults
        verdicts = [
            RowVerdict(id=asked[id].id, reference_task=id, preferred=asked[id].preferred)
            for id in ended
            if asked[id].id not in faults
        ]
        with suppress(Conflict):  # a row is being checked again, which the next look tells
            await self._certifier.review(verdicts)
        return obstacle

    def _task(self, row: Row, offer: CapabilityView) -> dict[str, Any]:
        terms, name = row.terms, self._reference
        kept = {key: value for key, value in (row.task.terms or {}).items() if key in _KEPT_TERMS}
        build = (offer.build or offer.version or "").partition(".")[0]
        identity = [self._certifier.submission, row.id, name, build, offer.price]
        compare = terms.verify.compare.model_dump(exclude_defaults=True, exclude={"by_field"})
        return kept | {
            "id": REFERENCE_TASK + sha256(repr(identity).encode())[:20],
            "input": row.task.input,
            "submission": self._certifier.submission,
            "agent": name,
            "max_price": offer.price,
            "max_rounds": min(terms.max_rounds, _MOST_ROUNDS),
            "pool": None if (terms.pool or "").startswith(LOCAL_POOL) else terms.pool,
            "verify": {"method": "none", "compare": compare},
            "reuse": {"row": (terms.reuse and terms.reuse.row) or row.id},
        }

    async def _wait(self, ids: list[str]) -> tuple[dict[str, TaskView], str | None]:
        client, seen_at = self._client, time.monotonic()
        ended: dict[str, TaskView] = {}
        submission = client.submission(self._certifier.submission)
        with self._reporter.meter("reviewed", len(ids)) as meter:
            while True:
                stopped = (await submission.get()).stopped
                open_ids = [id for id in ids if id not in ended]
                ended |= {t.id: t async for t in as_they_stand(client, iter(open_ids)) if t.settled}
                meter.show(len(ended))
                if len(ended) == len(ids) or stopped:
                    return ended, None if len(ended) == len(ids) else stopped
                if await offers_of(client, self._reference):
                    seen_at = time.monotonic()
                elif time.monotonic() - seen_at > _ABSENT_SECONDS:
                    return ended, f"{self._reference} has gone offline"
                await asyncio.sleep(_POLL_SECONDS * (1 + len(open_ids) / 200))
