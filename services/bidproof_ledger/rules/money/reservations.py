"""Credits and runs are set aside before they can be used, so limits hold under concurrency."""

from collections.abc import Collection, Iterable

from bidproof.market.messages import (
    Granted,
    NeedsMore,
    PricesChanged,
    Recall,
    SignedAnswer,
    WantsSpare,
)
from bidproof.market.prices import dearest_decision
from bidproof.runtime.core.step import Step
from bidproof_ledger.rows import Lane
from bidproof_ledger.rows.submissions import Submission
from bidproof_ledger.rows.tasks import TaskRecord
from bidproof_ledger.rules.money.limits import credits_left, obstacle
from bidproof_ledger.state import LedgerState


def open_round(state: LedgerState, task: TaskRecord, lane: Lane) -> None:
    submission = state.changed_submission(task)
    submission.rounds_open += 1
    _reserve(state, task, lane.round_credits, lane.round_runs * counts_runs(submission))


def close_round(state: LedgerState, task: TaskRecord) -> None:
    state.submission_of(task).rounds_open -= 1
    _reserve(state, task, -task.reserved_credits, -task.reserved_runs)
    task.wanted, task.recalled = None, False
    state.wanting.pop(task.number, None)


def keep_for_dispute(
    state: LedgerState, task: TaskRecord, latest: Collection[SignedAnswer]
) -> None:
    """Enough for any decision and, as far as the budget goes, for all the work that it took."""
    submission = state.submission_of(task)
    credits = min(task.unpaid, credits_left(submission))
    credits = max(credits, dearest_decision(task.terms.verify, latest))
    _reserve(state, task, credits, 0)
    submission.dispute_credits += credits


def end_dispute(state: LedgerState, task: TaskRecord) -> None:
    state.submission_of(task).dispute_credits -= task.reserved_credits
    _reserve(state, task, -task.reserved_credits, 0)


def counts_runs(submission: Submission) -> bool:
    limits = submission.limits
    return (limits.max_runs, limits.max_tokens, limits.max_spend) != (None, None, None)


def use_runs(state: LedgerState, task: TaskRecord, runs: int) -> None:
    _reserve(state, task, 0, -min(runs, task.reserved_runs))


def on_prices_changed(state: LedgerState, step: Step, changed: PricesChanged) -> None:
    forget_prices(state, state.lanes.values())


def forget_prices(state: LedgerState, lanes: Iterable[Lane]) -> None:
    """The auctioneer tells what a round costs by returning one that it cannot afford."""
    for lane in lanes:
        if lane.round_credits:
            state.lanes.put(lane).round_credits = 0


def on_needs_more(state: LedgerState, step: Step, more: NeedsMore) -> None:
    if task := state.current(more):
        task.wanted = (more.credits, more.runs)
        state.wanting[task.number] = task
        state.changed(task)


def on_wants_spare(state: LedgerState, step: Step, wanted: WantsSpare) -> None:
    if (task := state.current(wanted)) and not obstacle(state.submission_of(task), 0, 1):
        _reserve(state, task, 0, 1)
        granted = Granted(number=task.number, attempt=task.attempt, credits=0, runs=1)
        step.send("auctioneer", granted)


def grant_wanted(state: LedgerState, step: Step) -> None:
    for task in list(state.wanting.values()):
        assert task.wanted
        credits, runs = task.wanted
        if not obstacle(state.submission_of(task), credits, runs):
            _reserve(state, task, credits, runs)
            task.wanted = None
            del state.wanting[task.number]
            granted = Granted(number=task.number, attempt=task.attempt, credits=credits, runs=runs)
            step.send("verifier", granted)


def recall(state: LedgerState, step: Step, submission: Submission) -> None:
    """Take back the tasks that still wait for an agent, so that they are admitted anew."""
    for task in state.tasks.values():
        waits = task.in_market and task.status == "pending" and not task.recalled
        if waits and (task.requester, task.submission) == (submission.requester, submission.name):
            task.recalled = True
            step.send("auctioneer", Recall(number=task.number))


def _reserve(state: LedgerState, task: TaskRecord, credits: int, runs: int) -> None:
    submission = state.changed_submission(task)
    submission.reserved_credits += credits
    submission.reserved_runs += runs
    task.reserved_credits += credits
    task.reserved_runs += runs
    state.changed(task)
