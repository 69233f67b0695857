"""The ways in which a task leaves the market: accepted, disputed, failed or cancelled."""

from collections.abc import Sequence
from typing import Any

from bidproof.requests import Cancellation, OneTask
from bidproof.runtime.internal import Closed, Vote
from bidproof.runtime.rules import Request, Step
from bidproof.tasks import FINAL, FailureClass, Status
from bidproof.values import storable
from bidproof.views import TaskError
from bidproof_ledger.rules import activity, lanes, log, notices, payments, referring, reserving
from bidproof_ledger.rules.book import Book
from bidproof_ledger.rules.lifecycle import move
from bidproof_ledger.rules.records import Deadline, Ended, TaskRecord, baseline_name

EARLY_TASKS = 50


def accept(book: Book, step: Step, task: TaskRecord, basis: str, votes: Sequence[Vote]) -> None:
    task.basis = basis
    payments.pay_for_acceptance(book, task, votes)
    # Only what was accepted counts toward the quota, or any agent could fill it.
    task.charged_bytes += task.output_bytes
    book.usage_of(task.requester).stored_bytes += task.output_bytes
    baseline = baseline_name(task.id)
    _end(
        book, step, task, "accepted", agent=task.agent, basis=basis, baseline=baseline, votes=votes
    )
    activity.note(book, step, task.requester, "cost", task.cost)
    if book.principals[task.agent or ""].role == "agent":
        notices.notify_owner(book, step, task)


def dispute(
    book: Book,
    step: Step,
    task: TaskRecord,
    failure_class: FailureClass,
    message: str,
    **detail: Any,
) -> None:
    """The agents cannot settle it, so `verify.on_dispute` applies."""
    status: Status = "failed" if task.terms.verify.on_dispute == "fail" else "disputed"
    _give_up(book, step, task, status, failure_class, message, agent=task.agent, **detail)
    if status == "disputed":
        referring.refer(book, step, task)


def fail(
    book: Book, step: Step, task: TaskRecord, failure_class: FailureClass, message: str
) -> None:
    _give_up(book, step, task, "failed", failure_class, message)


def on_cancel(book: Book, step: Step, request: Request[OneTask]) -> Cancellation:
    task = book.named(request.sender, request.body.id)
    referring.withdraw(step, task)
    cancel(book, step, task)
    return Cancellation(won=task.status == "cancelled", status=task.status)


def cancel(book: Book, step: Step, task: TaskRecord) -> None:
    if task.status not in FINAL:
        task.error = None
        _end(book, step, task, "cancelled")


def fail_overdue(book: Book, step: Step) -> None:
    for task in book.fetched.overdue:
        if task.status not in FINAL:
            _miss_deadline(book, step, task)


def watch_deadline(book: Book, step: Step, task: TaskRecord) -> None:
    if task.terms.deadline and task.status not in FINAL:
        deadline = book.deadlines.put(Deadline(task.number, task.terms.deadline.timestamp()))
        book.next_deadline = min(book.next_deadline, deadline.at)
        if deadline.at <= step.now:
            _miss_deadline(book, step, task)


def _miss_deadline(book: Book, step: Step, task: TaskRecord) -> None:
    referring.withdraw(step, task)
    fail(book, step, task, "timeout", f"its deadline passed while it was {task.status}")


def _give_up(
    book: Book,
    step: Step,
    task: TaskRecord,
    status: Status,
    failure_class: FailureClass,
    message: str,
    **detail: Any,
) -> None:
    task.error = TaskError(failure_class=failure_class, message=storable(message))
    _end(book, step, task, status, **vars(task.error), **detail)
    if status == "failed" and task.is_early and failure_class != "dependency_failure":
        _note_early_failure(book, step, task, task.error)


def _note_early_failure(book: Book, step: Step, task: TaskRecord, error: TaskError) -> None:
    submission = book.submission_of(task)
    submission.early_failures += 1
    most = EARLY_TASKS // 2 + 1
    if submission.early_failures == most and submission.limits.stop_early:
        submission.paused = storable(
            f"paused, since {most} of its first {EARLY_TASKS} tasks failed, the last with "
            f"{error.failure_class}: {error.message}"
        )
        reserving.recall(book, step, submission)


def leave_market(book: Book, step: Step, task: TaskRecord, *, accepted: bool = False) -> None:
    """Stop all work on a task, and give up its place."""
    closed = Closed(number=task.number, accepted=accepted or None)
    if task.in_market:
        step.send("auctioneer", closed)
    # The verifier keeps a rejected round's answers even while the task is back in the backlog.
    if task.work and not accepted:
        step.send("verifier", closed)
    lanes.leave(book, task)


def _end(book: Book, step: Step, task: TaskRecord, status: Status, **detail: Any) -> None:
    leave_market(book, step, task, accepted=status == "accepted")
    if votes := detail.get("votes"):
        activity.note(book, step, task.requester, "verdicts", len(votes))
        activity.note(book, step, task.requester, "agreeing", sum(vote.agrees for vote in votes))
    if task.confidence:
        detail["confidence"] = task.confidence
    move(book, step, task, status, status, **detail)
    if status in FINAL:
        index = log.append_task(book, step, "outcome", task, detail.get("votes", ()))
        task.baseline_at = index + 1 if status == "accepted" else task.baseline_at
    if status in FINAL and task.terms.deadline:
        book.deadlines.erase(task.number)
    if status in FINAL and task.has_dependants:
        book.ended.put(Ended(task.number))
