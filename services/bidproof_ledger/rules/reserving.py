"""Credits and runs are set aside before they can be used, so limits hold under concurrency."""

from collections.abc import Iterable

from bidproof.runtime.internal import Granted, NeedsMore, PricesChanged, Recall, Used, WantsSpare
from bidproof.runtime.rules import Step
from bidproof_ledger.rules import token_claims
from bidproof_ledger.rules.allowance import is_out_of_tokens, obstacle
from bidproof_ledger.rules.book import Book
from bidproof_ledger.rules.records import Lane, Submission, TaskRecord


def open_round(book: Book, task: TaskRecord, lane: Lane) -> None:
    submission = book.submissions.put(book.submission_of(task))
    submission.rounds_open += 1
    _reserve(book, task, lane.round_credits, lane.round_runs * counts_runs(submission))


def close_round(book: Book, task: TaskRecord) -> None:
    book.submission_of(task).rounds_open -= 1
    _reserve(book, task, -task.reserved_credits, -task.reserved_runs)
    task.wanted, task.recalled = None, False
    book.wanting.pop(task.number, None)


def counts_runs(submission: Submission) -> bool:
    return submission.limits.max_runs is not None or submission.limits.max_tokens is not None


def on_used(book: Book, step: Step, used: Used) -> None:
    for use in used.uses:
        submission = book.submissions.put(book.submissions[use.submission])
        was_out = is_out_of_tokens(submission)
        submission.runs += use.runs
        submission.tokens += use.tokens
        token_claims.note(submission, use.claims)
        if use.number and (task := book.tasks.get(use.number)):
            _reserve(book, task, 0, -min(use.runs, task.reserved_runs))
        if is_out_of_tokens(submission) and not was_out:
            recall(book, step, submission)


def on_prices_changed(book: Book, step: Step, changed: PricesChanged) -> None:
    forget_prices(book, book.lanes.values())


def forget_prices(book: Book, lanes: Iterable[Lane]) -> None:
    """The auctioneer tells what a round costs by returning one that it cannot afford."""
    for lane in lanes:
        if lane.round_credits:
            book.lanes.put(lane).round_credits = 0


def on_needs_more(book: Book, step: Step, more: NeedsMore) -> None:
    if task := book.current(more):
        task.wanted = (more.credits, more.runs)
        book.wanting[task.number] = task
        book.changed(task)


def on_wants_spare(book: Book, step: Step, wanted: WantsSpare) -> None:
    if (task := book.current(wanted)) and not obstacle(book.submission_of(task), 0, 1):
        _reserve(book, task, 0, 1)
        granted = Granted(number=task.number, attempt=task.attempt, credits=0, runs=1)
        step.send("auctioneer", granted)


def grant_wanted(book: Book, step: Step) -> None:
    for task in list(book.wanting.values()):
        assert task.wanted
        credits, runs = task.wanted
        if not obstacle(book.submission_of(task), credits, runs):
            _reserve(book, task, credits, runs)
            task.wanted = None
            del book.wanting[task.number]
            granted = Granted(number=task.number, attempt=task.attempt, credits=credits, runs=runs)
            step.send("verifier", granted)


def recall(book: Book, step: Step, submission: Submission) -> None:
    """Take back the tasks that still wait for an agent, so that they are admitted anew."""
    for task in book.tasks.values():
        waits = task.in_market and task.status == "pending" and not task.recalled
        if waits and (task.requester, task.submission) == (submission.requester, submission.name):
            task.recalled = True
            step.send("auctioneer", Recall(number=task.number))


def _reserve(book: Book, task: TaskRecord, credits: int, runs: int) -> None:
    submission = book.submissions.put(book.submission_of(task))
    submission.reserved_credits += credits
    submission.reserved_runs += runs
    task.reserved_credits += credits
    task.reserved_runs += runs
    book.changed(task)
