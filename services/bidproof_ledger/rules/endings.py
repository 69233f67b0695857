"""The ways in which a task leaves the market: accepted, disputed, failed or cancelled."""

from typing import Any

from bidproof.requests import Cancellation, OneTask
from bidproof.runtime.internal import Closed
from bidproof.runtime.rules import Request, Step
from bidproof.tasks import FINAL, FailureClass, Status
from bidproof.values import storable
from bidproof.views import TaskError
from bidproof_ledger.rules import lanes, notices
from bidproof_ledger.rules.book import Book
from bidproof_ledger.rules.lifecycle import move
from bidproof_ledger.rules.records import Ended, TaskRecord, baseline_name


def accept(book: Book, step: Step, task: TaskRecord, basis: str, **detail: Any) -> None:
    task.basis = basis
    task.baseline_at = book.count("acceptances")
    baseline = baseline_name(task.id)
    _end(book, step, task, "accepted", agent=task.agent, basis=basis, baseline=baseline, **detail)
    notices.notify_owner(book, step, task, task.baseline_at)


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


def fail(
    book: Book, step: Step, task: TaskRecord, failure_class: FailureClass, message: str
) -> None:
    _give_up(book, step, task, "failed", failure_class, message)


def on_cancel(book: Book, step: Step, request: Request[OneTask]) -> Cancellation:
    task = book.named(request.sender, request.body.id)
    if task.status not in FINAL:
        task.error = None
        _end(book, step, task, "cancelled")
    return Cancellation(won=task.status == "cancelled", status=task.status)


def fail_overdue(book: Book, step: Step) -> None:
    for task in book.fetched.overdue:
        if task.status not in FINAL:
            miss_deadline(book, step, task)


def miss_deadline(book: Book, step: Step, task: TaskRecord) -> None:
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


def _end(book: Book, step: Step, task: TaskRecord, status: Status, **detail: Any) -> None:
    if task.in_market:
        closed = Closed(number=task.number, accepted=True if status == "accepted" else None)
        step.send("auctioneer", closed)
        if status != "accepted" and task.work:
            step.send("verifier", closed)
    lanes.leave(book, task)
    move(book, step, task, status, status, **detail)
    if status in FINAL and task.terms.deadline:
        book.deadlines.erase(task.number)
    if status in FINAL and task.has_dependants:
        book.ended.put(Ended(task.number))
