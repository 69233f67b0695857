"""Limits, pauses, cancels and retries, of a whole submission or of one task."""

from bidproof.errors import Conflict, NotFound
from bidproof.replies import Done
from bidproof.requests import Retried, Retry
from bidproof.runtime.rules import Request, Step
from bidproof.submissions import Limits, Steer
from bidproof.tasks import SETTLED
from bidproof_ledger.rules import endings, referring, reserving
from bidproof_ledger.rules.book import Book
from bidproof_ledger.rules.records import Submission, Sweep, submission_key
from bidproof_ledger.rules.starting import retry

_NOT_FINAL = ["blocked", "pending", "running", "verifying", "disputed"]


def on_steer(book: Book, step: Step, request: Request[Steer]) -> Done:
    steer, requester = request.body, request.sender.name
    key = submission_key(requester, steer.submission)
    if key not in book.submissions and steer.action != "limit":
        raise NotFound(f"there is no submission {steer.submission!r}")
    if (sweep := book.sweeps.get(key)) and {sweep.action, steer.action} == {"cancel", "retry"}:
        raise Conflict(f"a {sweep.action} of {steer.submission!r} is still under way")
    submission = book.submissions.get(key) or Submission(key, requester, steer.submission)
    book.submissions.put(submission)
    match steer.action:
        case "limit":
            _set_limits(book, step, submission, steer.limits)
        case "pause":
            submission.paused = "paused; resume it to go on"
            reserving.recall(book, step, submission)
        case "resume":
            submission.paused = None
        case "cancel":
            _start_sweep(book, key, "cancel", _NOT_FINAL)
        case "retry":
            submission.paused, submission.early_failures = None, 0
            _start_sweep(book, key, "retry", list(steer.statuses))
    return Done()


def on_retry(book: Book, step: Step, request: Request[Retry]) -> Retried:
    task = book.named(request.sender, request.body.id)
    if task.revision == request.body.revision:
        if task.status not in SETTLED - {"accepted"}:
            raise Conflict(f"{task.id!r} is {task.status}, so there is nothing to retry")
        if task.pruned:
            raise Conflict(f"{task.id!r} was pruned; submit it again")
        referring.withdraw(step, task)
        retry(book, step, task)
    return Retried(revision=task.revision, status=task.status)


def continue_sweep(book: Book, step: Step) -> None:
    """Apply a cancel or retry to the next page of its submission's tasks."""
    page = book.fetched.sweep
    if not page or book.sweeps.get(page.chore.key) is not page.chore:
        return
    sweep = page.chore
    for task in page.tasks:
        if task.status in sweep.statuses and not task.pruned:
            referring.withdraw(step, task)
            (endings.cancel if sweep.action == "cancel" else retry)(book, step, task)
    if page.next:
        book.sweeps.put(sweep).after = page.next
    else:
        book.sweeps.drop(sweep.key)


def _set_limits(book: Book, step: Step, submission: Submission, changes: Limits) -> None:
    limits = submission.limits.model_copy(update=changes.model_dump(exclude_unset=True))
    if limits == submission.limits:
        return
    submission.limits = limits
    reserving.forget_prices(
        book, (a for a in book.lanes.values() if a.submission == submission.key)
    )
    reserving.recall(book, step, submission)


def _start_sweep(book: Book, key: str, action: str, statuses: list[str]) -> None:
    newest = book.counters["tasks"].value if "tasks" in book.counters else 0
    book.sweeps.put(Sweep(key, action, statuses, after=0, until=newest))
