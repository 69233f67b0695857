"""Gives tasks the results that a reviewer names, or that a certificate lets stand."""

from typing import Any, NamedTuple

from pydantic_core import from_json

from bidproof.certificates.records import Frozen, RowReview, with_review
from bidproof.certificates.requests import LetStand, ReviewRows, RowVerdict
from bidproof.errors import Conflict, Invalid, no_such_task
from bidproof.market.messages import SignedAnswer
from bidproof.proofs.entries import Citation
from bidproof.protocol.json_values import checked
from bidproof.protocol.limits import KIB, MAX_PAGE_ITEMS
from bidproof.protocol.replies import Done
from bidproof.protocol.schemas import check_output
from bidproof.runtime.core.step import Request, Step
from bidproof_ledger.certificates.access import aimed
from bidproof_ledger.certificates.attempts import conclusion_of, log_about, update
from bidproof_ledger.rows import Correction, ReviewRow, frozen_key
from bidproof_ledger.rows.tasks import TaskRecord
from bidproof_ledger.rules import log
from bidproof_ledger.rules.review import rulings
from bidproof_ledger.rules.tasks import outcomes
from bidproof_ledger.rules.tasks.lifecycle import record
from bidproof_ledger.rules.tasks.submit import check_room
from bidproof_ledger.state import LedgerState

# About what its row, its event and its entry of the log take.
_REVIEW_BYTES = 2 * KIB
# All that an agent is shown besides the input. Any of it could dictate a reference's answer.
_SHOWN_TERMS = ("capability", "needs", "parent", "objective", "output_schema")


class _Ruling(NamedTuple):
    task: TaskRecord
    by: str
    output: Any
    # The task's own answer that agrees with it, if there is one.
    answer: SignedAnswer | None


def on_review(state: LedgerState, step: Step, request: Request[ReviewRows]) -> Done:
    submission, kept = aimed(state, request)
    requester, sender = submission.requester, request.sender.name
    verdicts = {verdict.id: verdict for verdict in request.body.verdicts}.values()
    if not (checked_rulings := [_ruling(state, requester, sender, each) for each in verdicts]):
        return Done()
    check_room(state, requester, size := len(checked_rulings) * _REVIEW_BYTES)
    state.usage_of(requester).stored_bytes += size
    count, so_far = kept.reviews, kept.reviews_hash
    for task, by, output, answer in checked_rulings:
        was_known = task.is_known or task.terms.expected is not None
        task.is_known = True
        task.cites = Citation(submission=submission.name, place=count, reviewer=by)
        _make_result(state, step, task, answer or (by, output), "review")
        task.cites = None
        if not was_known:
            rulings.teach(state, step, task, output)
        review = RowReview(task.id, by, task.input_hash, task.result_hash or "")
        state.reviews.add(ReviewRow(submission.key, count, *review))
        count, so_far = count + 1, with_review(kept.salt, so_far, review)
    tally = log_about(state, step, "reviews", submission, reviews=count, reviews_hash=so_far)
    update(state, submission, kept, reviews=count, reviews_hash=so_far, tally=tally)
    return Done()


def on_let_stand(state: LedgerState, step: Step, request: Request[LetStand]) -> Done:
    (submission, kept), asked = aimed(state, request), request.body
    conclusion, name = conclusion_of(kept), submission.name
    if not conclusion or conclusion.attempt != asked.attempt:
        raise Conflict(
            f"attempt {asked.attempt} on {name!r} has no conclusion that still holds",
            reason="stale",
        )
    page = state.frozen_rows.get(frozen_key(submission.key, asked.attempt, asked.page))
    rows = enumerate(from_json(page.rows_json) if page else [], asked.page * MAX_PAGE_ITEMS)
    standing = {row[0]: (place, row) for place, row in rows if place < conclusion.standing}
    chosen = []
    for id, result_hash in asked.result_hashes.items():
        if id not in standing or (row := Frozen(*standing[id][1])).result_hash != result_hash:
            raise Invalid(f"the certificate of {name!r} does not let that answer to {id!r} stand")
        task = _settled(state, submission.requester, id)
        if task.status == "accepted" and task.result_hash == result_hash:
            continue
        answer = next((a for a in _answers(state, task) if a.result_hash == result_hash), None)
        if answer is None or task.revision != row.revision or _is_vouched_for(task):
            raise Conflict(f"{id!r} has changed since it was frozen", reason="stale")
        chosen.append((task, answer, standing[id][0]))
    for task, answer, place in chosen:
        task.cites = Citation(submission=name, place=place, attempt=asked.attempt)
        _make_result(state, step, task, answer, "certificate")
        task.cites = None
    return Done()


def _is_vouched_for(task: TaskRecord) -> bool:
    """What a person has said is never overruled by a guess."""
    return task.is_known or (task.status == "accepted" and task.basis in ("decision", "known"))


def _ruling(state: LedgerState, requester: str, sender: str, verdict: RowVerdict) -> _Ruling:
    task, by, output = _settled(state, requester, verdict.id), sender, verdict.output
    if verdict.reference_task:
        other = _settled(state, requester, verdict.reference_task)
        given = next((a for a in _answers(state, other) if a.work == other.work), None)
        if not (given and given.kind == "result" and _is_reference_for(other, task)):
            raise Invalid(f"{other.id!r} holds no agent's own answer to the work of {task.id!r}")
        by, output = given.agent, given.output
    compare = task.terms.verify.compare
    try:
        checked(output, "the output")
        compare.compared_part(output)
        agreeing = [a for a in _answers(state, task) if compare.agree(output, a.output)]
        if not agreeing:
            check_output(task.terms.output_schema, output)
    except Invalid as error:
        raise Invalid(f"{task.id}: {error}", about=task.id) from None
    agreeing.sort(key=lambda a: (a.result_hash != verdict.preferred, a.work != task.work))
    return _Ruling(task, by, output, next(iter(agreeing), None))


def _is_reference_for(other: TaskRecord, task: TaskRecord) -> bool:
    """Checks or a known answer would let the requester choose among the reference's answers."""
    is_same_work = other.input_hash == task.input_hash and all(
        getattr(other.terms, name) == getattr(task.terms, name) for name in _SHOWN_TERMS
    )
    is_unchecked = (other.status, other.basis) == ("accepted", "unverified")
    return is_same_work and is_unchecked and not other.terms.campaign


def _settled(state: LedgerState, requester: str, id: str) -> TaskRecord:
    if not (task := state.by_id.get((requester, id))):
        raise no_such_task(id)
    if task.terms.for_each is not None:
        raise Invalid(f"{id!r} only joins its children's outputs, so review those", about=id)
    if task.pruned:
        raise Conflict(f"{id!r} was pruned", reason="pruned")
    if task.lacks_approval:
        raise Conflict(f"{id!r} was not approved, so it can have no result", reason="wrong_status")
    if task.auditing or task.status not in ("accepted", "disputed", "failed"):
        status = "being checked again" if task.auditing else task.status
        raise Conflict(f"{id!r} is {status}, so it cannot be reviewed now", reason="wrong_status")
    return task


def _answers(state: LedgerState, task: TaskRecord) -> list[SignedAnswer]:
    return [a for a in state.fetched.answers.get(task.number, []) if a.kind != "review"]


def _make_result(
    state: LedgerState,
    step: Step,
    task: TaskRecord,
    result: SignedAnswer | tuple[str, Any],
    basis: str,
) -> None:
    """`result` is one of its answers, or else who gave which output.

    Only a dispute is still to be paid for. A requester could otherwise take pay back at will.
    """
    is_kept = isinstance(result, SignedAnswer) and result.result_hash == task.result_hash
    status, before = task.status, {"agent": task.agent, "result_hash": task.result_hash}
    task.revision += status == "failed" or (status == "accepted" and not is_kept)
    answer = result if isinstance(result, SignedAnswer) else rulings.typed(state, task, *result)
    if status == "disputed":
        rulings.accept(state, step, task, answer, basis)
        return
    votes = rulings.adopt(state, task, answer)
    task.basis = basis
    if status == "failed":
        outcomes.accept_unpaid(state, step, task)
    elif is_kept:
        record(state, step, task, "confirmed", basis=basis)
        log.append_task(state, step, "audit", task, votes)
    else:
        outcomes.charge_output(state, task)
        record(state, step, task, "corrected", superseded=before, agent=task.agent, basis=basis)
        state.corrections.put(Correction(task.number, changed=True))
        task.baseline_at = log.append_task(state, step, "correction", task, votes) + 1
