"""The ways in which a task leaves the market: accepted, disputed, failed or cancelled."""

from collections.abc import Sequence
from typing import Any, Literal

from bidproof.market.messages import Assembly, Closed, Vote
from bidproof.protocol.assembly import is_assembly
from bidproof.protocol.json_values import storable
from bidproof.protocol.requests import Cancellation, OneTask
from bidproof.protocol.tasks import FINAL, FailureClass
from bidproof.protocol.views import TaskError
from bidproof.runtime.core.step import Request, Step
from bidproof_ledger.rows import Ended
from bidproof_ledger.rows.tasks import TaskRecord, baseline_name
from bidproof_ledger.rules import activity, log, notices
from bidproof_ledger.rules.money import payments, reservations
from bidproof_ledger.rules.review import disputes
from bidproof_ledger.rules.tasks import admission, early_stop
from bidproof_ledger.rules.tasks.lifecycle import move
from bidproof_ledger.state import LedgerState

# Each is both the event and the status that it leads to.
_Ending = Literal["accepted", "disputed", "failed", "cancelled"]


def accept(
    state: LedgerState, step: Step, task: TaskRecord, basis: str, votes: Sequence[Vote]
) -> None:
    task.basis = basis
    payments.pay_for_acceptance(state, task, votes)
    charge_output(state, task)
    baseline = baseline_name(task.id)
    detail = {"agent": task.agent, "basis": basis, "baseline": baseline, "votes": votes}
    assembled = {"assembled": True} if is_assembly(task.work or "") else {}
    _end(state, step, task, "accepted", **detail, **assembled)
    activity.note(state, step, task.requester, "cost", task.cost)
    if state.principals[task.agent or ""].role == "agent":
        notices.notify_owner(state, step, task)


def accept_unpaid(state: LedgerState, step: Step, task: TaskRecord) -> None:
    """Give a task the result that it has adopted after failing, or joined from its children."""
    charge_output(state, task)
    detail = {"agent": task.agent, "basis": task.basis, "baseline": baseline_name(task.id)}
    _end(state, step, task, "accepted", **detail, votes=())


def charge_output(state: LedgerState, task: TaskRecord) -> None:
    """Only what was accepted counts toward the quota, or any agent could fill it."""
    task.charged_bytes += task.output_bytes
    state.usage_of(task.requester).stored_bytes += task.output_bytes


def dispute(
    state: LedgerState,
    step: Step,
    task: TaskRecord,
    failure_class: FailureClass,
    message: str,
    assembly: Assembly | None = None,
    **detail: Any,
) -> None:
    """The agents cannot settle it, so `verify.on_dispute` applies."""
    status: _Ending = "failed" if task.terms.verify.on_dispute == "fail" else "disputed"
    _give_up(state, step, task, status, failure_class, message, agent=task.agent, **detail)
    given = state.fetched.answers.get(task.number, [])
    latest = disputes.latest(given)
    payments.count_disputed(state, task, [*latest, *(a for a in given if a.kind == "review")])
    if status == "disputed":
        reservations.keep_for_dispute(state, task, latest)
        disputes.refer(state, step, task, assembly)


def fail(
    state: LedgerState, step: Step, task: TaskRecord, failure_class: FailureClass, message: str
) -> None:
    _give_up(state, step, task, "failed", failure_class, message)


def on_cancel(state: LedgerState, step: Step, request: Request[OneTask]) -> Cancellation:
    task = state.named(request.sender, request.body.id)
    cancel(state, step, task)
    return Cancellation(won=task.status == "cancelled", status=task.status)


def cancel(state: LedgerState, step: Step, task: TaskRecord, why: TaskError | None = None) -> None:
    if task.status not in FINAL:
        task.error = why
        _end(state, step, task, "cancelled")


def _give_up(
    state: LedgerState,
    step: Step,
    task: TaskRecord,
    status: _Ending,
    failure_class: FailureClass,
    message: str,
    **detail: Any,
) -> None:
    task.error = TaskError(failure_class=failure_class, message=storable(message))
    _end(state, step, task, status, **vars(task.error), **detail)
    if status == "failed" and failure_class != "dependency_failure":
        early_stop.note_failure(state, step, task, task.error)


def leave_market(
    state: LedgerState, step: Step, task: TaskRecord, *, accepted: bool = False
) -> None:
    """Stop all work on a task, and give up its place."""
    closed = Closed(number=task.number, accepted=accepted or None)
    if task.in_market:
        step.send("auctioneer", closed)
    # The verifier keeps a rejected round's answers even while the task is back in the backlog.
    if task.work and not accepted:
        step.send("verifier", closed)
    admission.leave(state, task)


def _end(state: LedgerState, step: Step, task: TaskRecord, status: _Ending, **detail: Any) -> None:
    leave_market(state, step, task, accepted=status == "accepted")
    if votes := detail.get("votes"):
        activity.note(state, step, task.requester, "verdicts", len(votes))
        activity.note(state, step, task.requester, "agreeing", sum(vote.agrees for vote in votes))
    if task.confidence:
        detail["confidence"] = task.confidence
    move(state, step, task, status, **detail)
    if status in FINAL:
        index = log.append_task(state, step, "outcome", task, detail.get("votes", ()))
        task.baseline_at = index + 1 if status == "accepted" else task.baseline_at
    if status in FINAL and task.terms.deadline:
        state.deadlines.erase(task.number)
    if status != "accepted" and task.child_count:
        state.note_due(task)
    if status in FINAL and task.has_dependants:
        state.ended.put(Ended(task.number))
