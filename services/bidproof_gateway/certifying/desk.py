"""One principal's work on one batch's accuracy.

The ledger has all the state. This only remembers the last look at it, and notices when that is
out of date, so any replica can serve any request.
"""

import asyncio
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import structlog

from bidproof.batch.certify.certifier import Certifier
from bidproof.batch.certify.questions import Question
from bidproof.batch.certify.reference import offers_of, review_by_reference
from bidproof.batch.certify.standing import Standing
from bidproof.batch.reporter import Reporter
from bidproof.certificates.records import Certification, Goal
from bidproof.client.client import Client
from bidproof.common.logs import origin
from bidproof.errors import BidproofError, Conflict, Forbidden, Invalid, TooLarge
from bidproof.protocol.json_values import canonical
from bidproof.protocol.limits import MIB
from bidproof_gateway.certifying.words import without_flags

_MAX_QUESTIONS = 500
_MAX_QUESTION_BYTES = 2 * MIB
_MAX_ANSWERED = 100
# A batch that keeps changing is left alone for this many times as long as it took to load.
_REST_FACTOR = 10
_MAX_AGE_SECONDS = 30

log = structlog.get_logger()


class Desk:
    def __init__(self, prefix: str, name: str) -> None:
        # What comes before the names of the batch and its tasks, if they are another requester's.
        self.prefix = prefix
        self.submission = prefix + name
        # Oldest first. Each may be reviewed again, to take back a slip.
        self.answered: dict[str, Question] = {}
        self._lock = asyncio.Lock()
        self._standing = Standing()
        # What `_standing` was worked out from. None if it must be worked out again.
        self._kept: Certification | None = None
        self._activity: object = None
        self._rows_digest = ""
        self._rests_until = self._expires = 0.0
        self._work: asyncio.Task[None] | None = None
        # Why the reference stopped short of the goal.
        self._setback: str | None = None

    @property
    def is_working(self) -> bool:
        return bool(self._work and not self._work.done())

    async def aim(self, client: Client, goal: Goal) -> None:
        verbs = client.rows.certification(self.submission)
        if goal.reference:
            try:
                await offers_of(client, goal.reference)
            except Invalid as error:
                raise Invalid(without_flags(str(error))) from None
        if (await verbs.get()).goal != goal:
            self._check_idle()
            await verbs.aim(goal)
            self._setback = None

    def hand_to_reference(self, client: Client, reference: str) -> None:
        """Have it review in the background, unless it is doing so."""
        if self.prefix:
            raise Forbidden(f"only {self.prefix[:-1]}, who pays, can set a reference to work")
        if not self.is_working:
            self._setback = None
            self._work = asyncio.create_task(self._work_with(client, reference))

    async def close(self) -> None:
        if self._work:
            self._work.cancel()
            await asyncio.wait([self._work])

    async def look(self, client: Client, *, is_poll: bool = False) -> Standing:
        """Changes nothing. Only a poll is told from memory that the goal is reached."""
        async with self._lock:
            if self.is_working:
                goal = (await client.rows.certification(self.submission).get()).goal
                if self.is_working:
                    return Standing(goal, obstacle="the reference agent is reviewing")
            standing = await self._look(client, is_poll=is_poll)
            if self._setback and not standing.is_done:
                return replace(standing, obstacle=self._setback)
            return standing

    async def advance(self, client: Client) -> Standing:
        async with self._lock:
            self._check_idle()
            self._setback = None
            return await self._load(client, acts=True)

    async def review(self, client: Client, outputs: Mapping[str, Any]) -> Standing:
        """Record the right output of each row, and go on if no question is left."""
        async with self._lock:
            self._check_idle()
            self._setback = None
            standing = await self._look(client, is_poll=True)
            asked = self.answered | {question.id: question for question in standing.questions}
            if unasked := sorted(outputs.keys() - asked.keys()):
                raise Conflict(
                    f"{unasked[0]!r} is not among the rows to review now; get them again",
                    reason="stale",
                )
            verdicts = [asked[id].verdict(output) for id, output in outputs.items()]
            try:
                await Certifier(client, self.submission).review(verdicts)
            except Conflict:
                self._kept = None  # or the row that is in the way would be asked about forever
                raise
            earlier = [each for id, each in self.answered.items() if id not in outputs]
            latest_first = [*earlier, *(asked[id] for id in outputs)][::-1]
            self.answered = {each.id: each for each in _first(latest_first, _MAX_ANSWERED)[::-1]}
            self._strike(set(outputs), len(verdicts))
            if self._standing.questions:
                return self._standing
            return await self._load(client, acts=True)

    def _check_idle(self) -> None:
        if self.is_working:
            raise Conflict(
                f"the reference agent is reviewing {self.submission!r}; wait, or pause the batch",
                reason="wrong_status",
            )

    async def _work_with(self, client: Client, reference: str) -> None:
        certifier = Certifier(client, self.submission)
        try:
            obstacle = (await review_by_reference(certifier, reference, Reporter())).obstacle
        except BidproofError as error:
            obstacle = str(error)
        except Exception as error:
            log.error("reference_failed", error=origin(error))
            obstacle = "the gateway could not go on; see its log"
        self._kept, self._setback = None, obstacle and without_flags(obstacle)

    async def _look(self, client: Client, *, is_poll: bool) -> Standing:
        verbs = client.rows.certification(self.submission)
        kept, seen = await verbs.get(), self._kept
        if kept.goal is None:
            return Standing()
        if seen and (kept.goal, kept.attempts) == (seen.goal, seen.attempts):
            if self._standing.questions and kept.reviews > seen.reviews:  # reviewed elsewhere
                since = (await verbs.reviews(kept.reviews))[seen.reviews :]
                self._strike({review.id for review in since}, len(since))
            if self._standing.questions:
                return self._standing
            if kept.reviews == seen.reviews and is_poll and await self._still_holds(client):
                return self._standing
        return await self._load(client, acts=False)

    async def _still_holds(self, client: Client) -> bool:
        if self._standing.is_done:  # which must be true, however lately it was worked out
            verbs = client.rows.certification(self.submission)
            return await verbs.rows_digest() == self._rows_digest
        now = time.monotonic()
        if now < self._rests_until:
            return True
        return now < self._expires and await self._activity_of(client) == self._activity

    async def _activity_of(self, client: Client) -> object:
        view = await client.submission(self.submission).get()
        return view.counts, view.runs, view.reused, view.spent, view.audits

    async def _load(self, client: Client, *, acts: bool) -> Standing:
        self._kept, began = None, time.monotonic()
        certifier = Certifier(client, self.submission)
        verbs = client.rows.certification(self.submission)
        # Read first, so that whatever changes meanwhile is noticed the next time.
        activity, kept = await self._activity_of(client), await verbs.get()
        self._rows_digest = await verbs.rows_digest()
        try:
            standing = await (certifier.advance() if acts else certifier.look())
        except (Invalid, TooLarge) as error:
            standing = Standing(kept.goal, obstacle=without_flags(str(error)))
        if acts and standing.questions:  # it may have drawn them just now
            kept = kept.model_copy(update={"attempts": (await verbs.get()).attempts})
        now = time.monotonic()
        self._rests_until = now + _REST_FACTOR * (now - began)
        self._expires = self._rests_until + _MAX_AGE_SECONDS
        self._standing = replace(standing, questions=_first(standing.questions, _MAX_QUESTIONS))
        self._kept, self._activity = kept, activity
        return self._standing

    def _strike(self, ids: set[str], reviews: int) -> None:
        standing, kept = self._standing, self._kept
        left = [question for question in standing.questions if question.id not in ids]
        likely = standing.likely_reviews - (len(standing.questions) - len(left))
        lower = {accuracy: count for accuracy, count in standing.lower.items() if count < likely}
        self._standing = replace(standing, questions=left, likely_reviews=likely, lower=lower)
        self._kept = None
        if kept and left:
            self._kept = kept.model_copy(update={"reviews": kept.reviews + reviews})


def _first(questions: list[Question], most: int) -> list[Question]:
    """As many as may be kept in memory, and at least one."""
    size = 0
    for count, question in enumerate(questions[:most], 1):
        size += len(canonical([question.input, question.options]))
        if size > _MAX_QUESTION_BYTES:
            return questions[:count]
    return questions[:most]
