"""A submission's goal, the rows that it freezes, and the log's entries about its attempts."""

from math import ceil
from typing import Any, NamedTuple

from pydantic_core import to_json

from bidproof.certificates.records import (
    Attempt,
    Certification,
    Closing,
    Conclusion,
    Logged,
    StagedPage,
    digest_of_pages,
    page_hash,
)
from bidproof.certificates.requests import Aim, CloseAttempts, Conclude, Freeze, OpenAttempt
from bidproof.certificates.rule import share_of_risk
from bidproof.errors import Conflict, Forbidden, Invalid
from bidproof.protocol.limits import MAX_PAGE_ITEMS
from bidproof.protocol.replies import Done
from bidproof.runtime.core.step import Request, Step
from bidproof_ledger.certificates.access import aimed, submission_of
from bidproof_ledger.rows import FrozenRows, frozen_key
from bidproof_ledger.rows.submissions import Submission
from bidproof_ledger.rules import log
from bidproof_ledger.rules.tasks.submit import check_room
from bidproof_ledger.state import LedgerState


class Examined(NamedTuple):
    """Rows that were found to be true to their tasks."""

    digest: str
    loosely_compared: int
    compare: dict[str, Any] | None


def on_aim(state: LedgerState, step: Step, request: Request[Aim]) -> Done:
    submission = submission_of(state, request)
    if request.body.goal.reference and submission.requester != request.sender.name:
        raise Forbidden(f"only {submission.requester}, who pays, can set a reference to work")
    kept = submission.certification or Certification(salt=f"{step.random.getrandbits(128):032x}")
    update(state, submission, kept, goal=request.body.goal)
    return Done()


def on_freeze(state: LedgerState, step: Step, request: Request[Freeze]) -> Done:
    (submission, kept), page, rows = aimed(state, request), request.body.page, request.body.rows
    full_pages = sum(each.rows == MAX_PAGE_ITEMS for each in kept.staged)
    if request.body.attempt != len(kept.attempts) + 1 or page > full_pages:
        raise overtaken(submission)
    rows_json = to_json(rows)
    new = StagedPage(page_hash(kept.salt, rows), len(rows), len(rows_json))
    if new in kept.staged[page : page + 1]:
        return Done()
    replaced = sum(each.bytes for each in kept.staged[page:])
    check_room(state, submission.requester, new.bytes - replaced)
    _drop_staged(state, submission, kept, page)
    state.usage_of(submission.requester).stored_bytes += new.bytes
    key = frozen_key(submission.key, request.body.attempt, page)
    state.frozen_rows.put(FrozenRows(key, rows_json.decode()))
    update(state, submission, kept, staged=[*kept.staged[:page], new])
    return Done()


def on_open(state: LedgerState, step: Step, request: Request[OpenAttempt]) -> Done:
    (submission, kept), number, plan = aimed(state, request), request.body.number, request.body.plan
    is_last = number == len(kept.attempts)
    if is_last and Attempt.from_json(kept.attempts[-1].entry).digest == plan.digest:
        return Done()
    examined: Examined | None = request.prepared
    pages = kept.staged[: ceil(plan.rows / MAX_PAGE_ITEMS)]
    staged = digest_of_pages(kept.salt, (page.hash for page in pages))
    if number != len(kept.attempts) + 1 or not (
        examined and examined.digest == staged == plan.digest
    ):
        raise overtaken(submission)
    # With no draw, nothing is left to chance.
    share = share_of_risk(plan.goal.risk, kept.risk_spent(plan.goal)) if plan.sample else 0
    if plan.sample and not share:
        raise Invalid(f"earlier attempts on {submission.name!r} have used up all of the risk")
    fields = {"number": number, "risk": share, "reviews": kept.reviews, "nonce": step.new_id()}
    fields |= plan.model_dump() | examined._asdict()
    _drop_staged(state, submission, kept, len(pages))
    logged = log_about(state, step, "attempt", submission, **fields)
    update(state, submission, kept, attempts=[*kept.attempts, logged], staged=[])
    return Done()


def on_conclude(state: LedgerState, step: Step, request: Request[Conclude]) -> Done:
    submission, kept = aimed(state, request)
    if conclusion_of(kept):
        return Done()
    found: Conclusion | None = request.prepared
    if not (found and _is_current(found, kept)):
        raise Conflict(f"{submission.name!r} is being reviewed; try again", reason="stale")
    fields = found.model_dump(exclude={"requester", "submission"})
    logged = log_about(state, step, "conclusion", submission, **fields)
    update(state, submission, kept, conclusion=logged)
    return Done()


def on_close(state: LedgerState, step: Step, request: Request[CloseAttempts]) -> Done:
    submission, kept = aimed(state, request)
    last = kept.closing and Closing.from_json(kept.closing.entry)
    if not last or (last.attempts, last.reviews) != (len(kept.attempts), kept.reviews):
        fields = {"reviews": kept.reviews, "reviews_hash": kept.reviews_hash}
        attempts = len(kept.attempts)
        logged = log_about(state, step, "closing", submission, attempts=attempts, **fields)
        update(state, submission, kept, closing=logged)
    return Done()


def conclusion_of(kept: Certification) -> Conclusion | None:
    """A later review may find another error in the sample, and so ends a conclusion."""
    last = Conclusion.from_json(kept.conclusion.entry) if kept.conclusion else None
    return last if last and _is_current(last, kept) else None


def overtaken(submission: Submission) -> Conflict:
    return Conflict(f"someone else has begun to certify {submission.name!r}", reason="stale")


def update(state: LedgerState, submission: Submission, kept: Certification, **changes: Any) -> None:
    state.submissions.put(submission).certification = kept.model_copy(update=changes)


def log_about(state: LedgerState, step: Step, kind: str, of: Submission, **fields: Any) -> Logged:
    index = log.append(state, step, kind, requester=of.requester, submission=of.name, **fields)
    return Logged(index=index, entry=state.log.added[-1].entry)


def _is_current(conclusion: Conclusion, kept: Certification) -> bool:
    last = kept.last_certifying()
    return bool(last and (conclusion.attempt, conclusion.reviews) == (last[1].number, kept.reviews))


def _drop_staged(state: LedgerState, of: Submission, kept: Certification, start: int) -> None:
    for page, dropped in enumerate(kept.staged[start:], start):
        state.frozen_rows.erase(frozen_key(of.key, len(kept.attempts) + 1, page))
        state.usage_of(of.requester).stored_bytes -= dropped.bytes
