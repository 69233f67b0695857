"""Takes a batch as far toward its goal as it can go with no more reviews."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache

from bidproof.batch.certify.questions import Questions
from bidproof.batch.certify.rows import Row
from bidproof.batch.certify.standing import Standing
from bidproof.certificates import advice, rule
from bidproof.certificates.certificate import FORMAT, Certificate, Delivered, claim_of
from bidproof.certificates.measurement import measure
from bidproof.certificates.outlook import reviews_left
from bidproof.certificates.progress import Progress, progress_of
from bidproof.certificates.records import (
    MAX_ATTEMPTS,
    MAX_ROWS,
    Attempt,
    AttemptPlan,
    Certification,
    Frozen,
    Goal,
    RowReview,
    digest_of,
)
from bidproof.certificates.requests import RowVerdict
from bidproof.client.client import Client
from bidproof.common.text import counted
from bidproof.errors import Conflict, Invalid
from bidproof.protocol.json_values import canonical
from bidproof.protocol.tasks import Terms
from bidproof.protocol.views import TaskView

_LADDER = (0.999, 0.99, 0.98, 0.95, 0.9, 0.85, 0.8, 0.7, 0.6, 0.5)
_LOWER_TARGETS = 2
_ANY_TARGET = Goal(accuracy=1)
# Each freezes, or carries out something, and then looks again.
_MOST_STEPS = 10
# Rechecks are waited for as long as one ends every minute.
_POLL_SECONDS, _IDLE_POLLS = 0.5, 120


@dataclass(frozen=True)
class _Drawn:
    entry: str
    attempt: Attempt
    rows: list[Frozen]
    reviews: list[RowReview]
    progress: Progress


class Certifier:
    """`ids` are the tasks that stand for the rows. By default the ledger is asked for them."""

    def __init__(self, client: Client, submission: str, ids: Sequence[str] | None = None) -> None:
        self.client = client
        self.submission = submission
        # As of the last look.
        self.rows: dict[str, Row] = {}
        self._ids = ids
        self._verbs = client.rows.certification(submission)
        self._seen = Certification()
        self._drawn: _Drawn | None = None

    async def aim(self, goal: Goal) -> None:
        await self._verbs.aim(goal)

    async def review(self, verdicts: Sequence[RowVerdict]) -> None:
        await self._verbs.review(verdicts)

    async def last_reviewed_by(self, reviewer: str) -> list[str]:
        """Of the rows at the last look."""
        last = {each.id: each.by for each in await self._verbs.reviews(self._seen.reviews)}
        return [id for id, by in last.items() if by == reviewer and id in self.rows]

    async def has_changed(self) -> bool:
        """Whether an attempt has begun or ended since the last look, or its reviews are in."""
        kept, seen = await self._verbs.get(), self._seen
        is_measuring = bool(kept.goal and kept.goal.only_measures)
        ignored = {"reviews": seen.reviews, "reviews_hash": seen.reviews_hash}
        return (kept if is_measuring else kept.model_copy(update=ignored)) != seen

    async def look(self) -> Standing:
        """Where it stands. This changes nothing, and so draws no sample."""
        standing = await self._step(acts=False) or Standing()
        if standing.goal and standing.goal.only_measures and self._seen.attempts_like(_ANY_TARGET):
            certified = await self._step(acts=False, wants_claim=True)
            return replace(standing, earlier_claim=certified.claim if certified else None)
        return standing

    async def advance(self) -> Standing:
        """Freeze and draw once it is time, and at the end give each row its answer."""
        for _ in range(_MOST_STEPS):
            if standing := await self._step(acts=True):
                return standing
        raise Conflict(f"the results of {self.submission} keep changing; try again", reason="stale")

    async def advance_after_rechecks(self) -> Standing:
        """A review may show a trusted agent wrong, whose other results are then checked again."""
        submission, least, idle = self.client.submission(self.submission), MAX_ROWS, 0
        while idle < _IDLE_POLLS:
            view = await submission.get()
            if view.stopped or not view.audits:
                with suppress(Conflict):  # some have just begun
                    standing = await self.advance()
                    if view.stopped or not standing.obstacle or not (await submission.get()).audits:
                        return standing
            least, idle = min(least, view.audits), 0 if view.audits < least else idle + 1
            await asyncio.sleep(_POLL_SECONDS)
        return await self.advance()

    async def certificate(self) -> Certificate:
        """Raises `Conflict` unless the batch is certified as its results now stand."""
        standing = await self._step(acts=False, wants_claim=True)
        if not (standing and standing.claim and self._drawn):
            lines = (standing or Standing()).lines()
            raise Conflict(f"{self.submission} has no certificate. {lines[0]}", reason="unfinished")
        await self._verbs.close()
        proofs, kept = await self._verbs.proofs(), await self._verbs.get()
        if kept.reviews != len(self._drawn.reviews):
            raise Conflict(f"{self.submission} is being reviewed; try again", reason="stale")
        tasks = (row.task for row in self.rows.values())
        return Certificate(
            **vars(proofs),
            format=FORMAT,
            salt=kept.salt,
            frozen=self._drawn.rows,
            reviews=self._drawn.reviews,
            rows=[Delivered(id=t.id, input=t.input, files=t.files, output=t.output) for t in tasks],
        )

    async def _step(self, *, acts: bool, wants_claim: bool = False) -> Standing | None:
        """None if it has done something, and must look again."""
        kept = self._seen = await self._verbs.get()
        if not (goal := kept.goal):
            return Standing()
        if wants_claim and (certifying := kept.attempts_like(_ANY_TARGET)):
            goal = certifying[-1][1].goal
        was_certified = bool(kept.closing) and not goal.only_measures
        if obstacle := await self._load(goal.reference if acts else None):
            return Standing(goal, obstacle=obstacle, is_void=was_certified)
        self._drawn = drawn = await self._last_attempt(kept, goal)
        if drawn:
            standing = await self._go_on(drawn, goal, kept, acts=acts)
        else:
            standing = await self._begin(goal, kept, acts=acts)
        if standing and len(kept.attempts_like(goal)) > bool(drawn) and not goal.only_measures:
            standing = replace(standing, is_later_attempt=True)
        if standing and standing.claim and acts:
            await self._verbs.close()
        if standing and was_certified and not standing.claim:
            last = kept.attempts_like(goal)[-1][1]
            return replace(standing, is_void=last.goal.covers(goal))
        return standing

    async def _load(self, reference: str | None) -> str | None:
        """Returns what stands in the way, if anything does."""
        ids = list(dict.fromkeys(self._ids or await self.client.rows.ids_of(self.submission)))
        if len(ids) > MAX_ROWS:
            return f"accuracy is measured on at most {MAX_ROWS:,} rows; split the file"
        tasks = await self._verbs.tasks(ids)
        if not tasks or len(tasks) < len(ids):
            return "not every row has been submitted"
        if obstacle := _obstacle(tasks):
            return obstacle
        rows = (Row.of(task, _terms(canonical(task.terms))) for task in tasks)
        self.rows = {row.id: row for row in rows}
        open_rows = (row for row in self.rows.values() if not row.task.is_known)
        if reference and any(reference in row.labels for row in open_rows):
            raise Invalid(
                f"{reference} has worked on these rows, so it cannot be their reference. "
                "Run the file again with --reference, which keeps it out"
            )
        return None

    async def _last_attempt(self, kept: Certification, goal: Goal) -> _Drawn | None:
        """If it is for this goal and these rows."""
        for logged, attempt in kept.attempts_like(goal)[-1:]:
            rows = await self._verbs.frozen(attempt.number)
            is_intact = digest_of(kept.salt, rows) == attempt.digest
            if is_intact and {row.id for row in rows} == self.rows.keys():
                reviews = await self._verbs.reviews(kept.reviews)
                progress = progress_of(logged.entry, rows, reviews)
                is_same = (attempt.goal.accuracy, attempt.goal.sample) == (
                    goal.accuracy,
                    goal.sample,
                )
                if attempt.goal.covers(goal) and (is_same or not progress.to_review):
                    return _Drawn(logged.entry, attempt, rows, reviews, progress)
        return None

    async def _begin(self, goal: Goal, kept: Certification, *, acts: bool) -> Standing | None:
        rows = list(self.rows.values())
        labels, truths = self._evidence()
        risk = rule.share_of_risk(goal.risk, kept.risk_spent(goal))
        if len(kept.attempts) == MAX_ATTEMPTS or not (risk or goal.accuracy):
            return Standing(goal, obstacle="earlier attempts have used up all of the risk")
        if goal.accuracy is None:
            best = await asyncio.to_thread(advice.best_answers, labels, truths)
            best = [row.current or label for row, label in zip(rows, best, strict=True)]
            order = [n for n in range(len(rows)) if n not in truths and best[n]]
            sample = likely = min(goal.sample or 0, len(order))
        else:
            advised = await asyncio.to_thread(advice.advise, labels, truths, goal.accuracy, risk)
            best, order, sample = advised.best, advised.order, advised.sample
            likely = advised.likely_reviews
            if advised.review_first:
                first = {rows[n].id: None for n in advised.review_first}
                return await self._asking(goal, first, likely, risk)
        if not acts:
            lower, is_guess = await self._lower(goal, risk), bool(goal.accuracy and not truths)
            return Standing(goal, likely_reviews=likely, lower=lower, is_guess=is_guess)
        frozen = [rows[n].frozen(_to_deliver(rows[n], best[n])) for n in order]
        for row in (rows[n] for n in sorted(set(range(len(rows))) - set(order))):
            frozen.append(row.frozen(row.current) if row.current else _without_answer(row))
        plan = AttemptPlan(
            goal=goal,
            rows=len(rows),
            frozen=len(order),
            sample=sample,
            likely_reviews=likely,
            digest=digest_of(kept.salt, frozen),
        )
        await self._verbs.open_attempt(len(kept.attempts) + 1, plan, frozen)
        return None

    async def _go_on(
        self, drawn: _Drawn, goal: Goal, kept: Certification, *, acts: bool
    ) -> Standing | None:
        attempt, progress = drawn.attempt, drawn.progress
        wanted: dict[str, str | None] = {row.id: row.result_hash for row in progress.to_review}
        to_stand: dict[str, str] = {}
        for frozen in drawn.rows if not (progress.is_sampling or goal.only_measures) else ():
            row, due = self.rows[frozen.id], progress.reviewed.get(frozen.id, frozen.result_hash)
            if row.task.result_hash == due or frozen.id in wanted:
                continue
            is_as_frozen = row.task.revision == frozen.revision and row.has_answer(due)
            if is_as_frozen and row.task.basis != "decision" and not row.task.is_known:
                to_stand[frozen.id] = due
            else:
                wanted[frozen.id] = None
        known = [self.rows[id].task for id in wanted if self.rows[id].task.is_known]
        if known and acts:  # a person has settled them meanwhile, and is not asked again
            await self.review([RowVerdict(id=t.id, output=t.output) for t in known])
            return None
        if wanted:
            expected = reviews_left(attempt, drawn.rows, progress)
            risk = rule.share_of_risk(goal.risk, kept.risk_spent(goal))
            return await self._asking(goal, wanted, expected, risk)
        if to_stand and acts:
            await self._verbs.let_stand(to_stand)
            return None
        if to_stand:
            return Standing(goal, obstacle="the reviews are done; go on with it to settle the rest")
        if goal.only_measures:
            gave_result = {
                id: {agent: label == row.current for agent, label in row.labels.items()}
                for id, row in self.rows.items()
            }
            return Standing(goal, measurement=measure(attempt, drawn.rows, progress, gave_result))
        return Standing(goal, claim=claim_of(drawn.entry, drawn.rows, drawn.reviews))

    async def _asking(
        self, goal: Goal, wanted: Mapping[str, str | None], likely: int, next_risk: float
    ) -> Standing:
        questions = Questions(list(self.rows.values()))
        # By id, which says nothing of how doubtful a row is.
        asked = [questions.about(self.rows[id], wanted[id]) for id in sorted(wanted)]
        likely = max(likely, len(asked))
        lower = {} if goal.reference else await self._lower(goal, next_risk)
        is_guess = bool(goal.accuracy) and not any(row.task.is_known for row in self.rows.values())
        fewer = {accuracy: count for accuracy, count in lower.items() if count < likely}
        return Standing(
            goal, questions=asked, likely_reviews=likely, lower=fewer, is_guess=is_guess
        )

    async def _lower(self, goal: Goal, risk: float) -> dict[float, int]:
        targets = [each for each in _LADDER if each < (goal.accuracy or 0)][:_LOWER_TARGETS]
        if not targets:
            return {}
        counts = await asyncio.to_thread(advice.likely_reviews, *self._evidence(), targets, risk)
        return dict(zip(targets, counts, strict=True))

    def _evidence(self) -> tuple[list[dict[str, str]], dict[int, str]]:
        rows = list(self.rows.values())
        truths = {n: row.current for n, row in enumerate(rows) if row.task.is_known and row.current}
        return [row.votes for row in rows], truths


@lru_cache(maxsize=256)
def _terms(stated: bytes) -> Terms:
    return Terms.from_json(stated)


def _obstacle(tasks: Sequence[TaskView]) -> str | None:
    if any(each.files for task in tasks for each in task.answers) or any(
        task.output_files for task in tasks
    ):
        return "the accuracy of outputs that carry files cannot be measured"
    counts = {
        "pruned": sum(task.pruned for task in tasks),
        "cancelled": sum(task.status == "cancelled" for task in tasks),
        "not finished": sum(task.auditing or not task.settled for task in tasks),
    }
    found = [f"{counted(count, 'row')} {what}" for what, count in counts.items() if count]
    return ", ".join(found) or None


def _to_deliver(row: Row, best: str | None) -> str:
    """What a person has decided is never overruled by a guess."""
    label = row.current if row.task.basis == "decision" else best
    assert label
    return label


def _without_answer(row: Row) -> Frozen:
    """Only a measurement has such rows, and counts them as not covered."""
    return Frozen(row.id, "none", "none", row.task.revision, was_accepted=False)
