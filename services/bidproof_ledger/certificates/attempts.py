"""A submission's goal, and the log's entries about its attempts."""

from typing import Any

from bidproof.certificates.records import Attempt, Certification, Closing, Logged
from bidproof.certificates.requests import Aim, AskCertification, CloseAttempts, OpenAttempt
from bidproof.certificates.rule import share_of_risk
from bidproof.errors import Conflict, Invalid, NotFound
from bidproof.protocol.replies import Done
from bidproof.runtime.core.step import Request, Step
from bidproof_ledger.rows import Submission, submission_key
from bidproof_ledger.rules import log
from bidproof_ledger.state import LedgerState


def on_aim(state: LedgerState, step: Step, request: Request[Aim]) -> Done:
    submission = _submission(state, request)
    kept = submission.certification or Certification(salt=f"{step.random.getrandbits(128):032x}")
    update(state, submission, kept, goal=request.body.goal)
    return Done()


def on_open(state: LedgerState, step: Step, request: Request[OpenAttempt]) -> Done:
    (submission, kept), number, plan = aimed(state, request), request.body.number, request.body.plan
    is_last = number == len(kept.attempts)
    if is_last and Attempt.from_json(kept.attempts[-1].entry).digest == plan.digest:
        return Done()
    if number != len(kept.attempts) + 1:
        raise Conflict(f"someone else has begun to certify {submission.name!r}", reason="stale")
    if not plan.sample <= plan.frozen <= plan.rows:
        raise Invalid("a sample is part of the frozen rows, and those are part of all rows")
    # With no draw, nothing is left to chance.
    share = share_of_risk(plan.goal.risk, kept.risk_spent(plan.goal)) if plan.sample else 0
    fields = {"number": number, "risk": share, "reviews": kept.reviews, "nonce": step.new_id()}
    logged = _log(state, step, "attempt", submission, **plan.model_dump(), **fields)
    update(state, submission, kept, attempts=[*kept.attempts, logged])
    return Done()


def on_close(state: LedgerState, step: Step, request: Request[CloseAttempts]) -> Done:
    submission, kept = aimed(state, request)
    last = kept.closing and Closing.from_json(kept.closing.entry)
    if not last or (last.attempts, last.reviews) != (len(kept.attempts), kept.reviews):
        fields = {"reviews": kept.reviews, "reviews_hash": kept.reviews_hash}
        logged = _log(state, step, "closing", submission, attempts=len(kept.attempts), **fields)
        update(state, submission, kept, closing=logged)
    return Done()


def aimed(state: LedgerState, request: Request[Any]) -> tuple[Submission, Certification]:
    submission = _submission(state, request)
    if submission.certification is None:
        raise Conflict(f"{submission.name!r} has no accuracy to certify", reason="wrong_status")
    return submission, submission.certification


def update(state: LedgerState, submission: Submission, kept: Certification, **changes: Any) -> None:
    state.submissions.put(submission).certification = kept.model_copy(update=changes)


def _submission(state: LedgerState, request: Request[Any]) -> Submission:
    asked: AskCertification = request.body
    if submission := state.submissions.get(submission_key(request.sender.name, asked.submission)):
        return submission
    raise NotFound(f"there is no submission {asked.submission!r}")


def _log(state: LedgerState, step: Step, kind: str, of: Submission, **fields: Any) -> Logged:
    index = log.append(state, step, kind, requester=of.requester, submission=of.name, **fields)
    return Logged(index=index, entry=state.log.added[-1].entry)
