"""What the auctioneer and the verifier report of a round, and whether another one follows."""

from typing import Any

from bidproof.market.leases import CRASHES_TO_ISOLATE
from bidproof.market.messages import (
    Abandoned,
    Awarded,
    Check,
    Closed,
    Delivered,
    Outcome,
    Returned,
    Unwinnable,
)
from bidproof.proofs.entries import WinningBid
from bidproof.protocol.tasks import FailureClass
from bidproof.protocol.views import TaskError
from bidproof.runtime.core.step import Step
from bidproof_ledger.rows.tasks import TaskRecord
from bidproof_ledger.rules import involvement
from bidproof_ledger.rules.money import payments, sample
from bidproof_ledger.rules.review import known_answers, rechecks
from bidproof_ledger.rules.tasks import admission, answers, outcomes
from bidproof_ledger.rules.tasks.lifecycle import Move, move, record
from bidproof_ledger.state import LedgerState

_LONGEST_BACKOFF_SECONDS = 60
_LEAST_POSTPONEMENT_SECONDS = 0.1


def on_awarded(state: LedgerState, step: Step, awarded: Awarded) -> None:
    if not (task := state.current(awarded)):
        return
    winner = awarded.bids[0]
    if task.feedback and task.terms.verify.recomputes:
        task.note_shown([state.principals[winner.agent].owner])
    bid = WinningBid(
        agent=winner.agent,
        price=winner.price,
        expected_cost=winner.expected_cost,
        bidders=awarded.bidders,
    )
    detail = {"work": awarded.work, "bidders": awarded.bidders, "bids": awarded.bids}
    if awarded.is_spare:
        task.spare_bid = bid
        record(state, step, task, "doubled", agent=bid.agent, price=bid.price, **detail)
    else:
        task.agent, task.bid, task.spare_bid = bid.agent, bid, None
        move(state, step, task, "awarded", agent=bid.agent, price=bid.price, **detail)


def on_returned(state: LedgerState, step: Step, returned: Returned) -> None:
    if task := state.current(returned):
        lane = state.lanes[task.lane]
        lane.round_credits = max(lane.round_credits, returned.credits)
        admission.auction_again(state, step, task)


def on_unwinnable(state: LedgerState, step: Step, unwinnable: Unwinnable) -> None:
    if task := state.current(unwinnable):
        outcomes.fail(state, step, task, unwinnable.failure_class, unwinnable.message)


def on_delivered(state: LedgerState, step: Step, delivered: Delivered) -> None:
    if not (task := state.current(delivered)):
        return
    result = delivered.result
    _note_runner(task, result.agent)
    if missing := state.fetched.lacks(result.agent, result.files):
        step.send("auctioneer", Closed(number=task.number, accepted=False))
        _lose_round(state, step, task, "invalid_output", f"its file {missing!r} was not uploaded")
        return
    answers.store(state, task, result)
    answers.adopt(task, result)
    move(state, step, task, "delivered", agent=result.agent)
    if task.terms.verify.checks:
        order = admission.order_for(state, task)
        step.send(
            "verifier",
            Check(order=order, result=result, expected=task.terms.expected, seen=task.shown),
        )
    else:
        state.submission_of(task).rounds_done += 1
        outcomes.accept(state, step, task, "unverified", votes=[])


def on_abandoned(state: LedgerState, step: Step, abandoned: Abandoned) -> None:
    if not (task := state.current(abandoned)):
        return
    message, retry_after = abandoned.message, abandoned.retry_after
    _note_runner(task, abandoned.agent)
    if abandoned.crashed:
        # A loss that costs a round may still be another task's doing, so it must not happen twice.
        task.crashes += CRASHES_TO_ISOLATE if retry_after is None else 1
    if abandoned.cannot_do:
        _ask_others(state, step, task, abandoned)
        return
    if retry_after is None:
        _lose_round(state, step, task, abandoned.failure_class, message)
        return
    task.gave_back[abandoned.agent] = step.now + max(retry_after, _LEAST_POSTPONEMENT_SECONDS)
    if abandoned.crashed:
        _reopen(state, step, task, "interrupted", message=message)
    else:
        task.last_failure = f"{abandoned.agent}: {message[:300]}" if message else ""
        _reopen(state, step, task, "postponed", retry_after=retry_after, message=message)
    admission.auction_again(state, step, task)


def on_outcome(state: LedgerState, step: Step, outcome: Outcome) -> None:
    if not (task := state.current(outcome)):
        return
    if task.auditing:
        rechecks.conclude(state, step, task, outcome)
        return
    state.submission_of(task).rounds_done += 1
    if outcome.refuted:
        involvement.note_rejection(state, task, task.agent)
    answers.take_outcome(state, task, outcome)
    votes = outcome.votes
    if outcome.refuted or (outcome.basis and outcome.winner):
        step.send("auctioneer", Closed(number=task.number, accepted=False))
    if outcome.refuted:
        payments.pay_for_rejection(state, task, votes, is_disputed=outcome.status == "disputed")
    if outcome.basis:
        payments.pay_for_matching(
            state, task, outcome.earlier + answers.assembled_from(task, outcome)
        )
        basis = outcome.basis
        if known_answers.overruled_the_rest(task, outcome):
            basis, task.confidence = "known", None
        outcomes.accept(state, step, task, basis, votes)
    elif outcome.status == "disputed" and task.terms.expected is not None:
        known_answers.deliver(state, step, task)
    elif outcome.status == "disputed":
        outcomes.dispute(
            state,
            step,
            task,
            outcome.failure_class,
            outcome.message,
            assembly=outcome.assembly,
            votes=votes,
        )
    else:
        assert task.owner
        step.send("auctioneer", Closed(number=task.number))
        task.barred.append(task.owner)
        task.favoured = outcome.favoured
        task.unable |= outcome.unable
        task.feedback = [v.evidence for v in votes if v.evidence and not v.agrees] or task.feedback
        _reopen(state, step, task, "rejected", message=outcome.message, votes=votes)
        task.round += 1
        admission.auction_again(state, step, task)


def _note_runner(task: TaskRecord, agent: str) -> None:
    """Of two agents that ran it side by side, the run is that of the one which ended it."""
    if task.spare_bid and task.spare_bid.agent == agent:
        task.agent, task.bid = agent, task.spare_bid


def _ask_others(state: LedgerState, step: Step, task: TaskRecord, abandoned: Abandoned) -> None:
    """It costs no round, or one agent's word could fail a task that others can do."""
    error = TaskError(failure_class=abandoned.failure_class, message=abandoned.message)
    _note_lost_run(state, task, error.message)
    task.unable[abandoned.agent] = error
    _reopen(state, step, task, "abandoned", **vars(error))
    admission.auction_again(state, step, task)


def _note_lost_run(state: LedgerState, task: TaskRecord, message: str) -> None:
    assert task.agent
    state.submission_of(task).rounds_done += 1
    sample.note_run(state.changed_submission(task), task, task.agent)
    task.unpaid += task.bid.price if task.bid else 0
    task.gave_back[task.agent] = 0
    task.last_failure = f"{task.agent} failed: {message[:300]}"


def _lose_round(
    state: LedgerState, step: Step, task: TaskRecord, failure_class: FailureClass, message: str
) -> None:
    _note_lost_run(state, task, message)
    detail = {"failure_class": failure_class, "message": message}
    if task.round >= task.terms.max_rounds:
        record(state, step, task, "abandoned", agent=task.agent, **detail)
        outcomes.fail(state, step, task, failure_class, message)
        return
    _reopen(state, step, task, "abandoned", **detail)
    pause = min(state.tuning.backoff_seconds * 2 ** (task.round - 1), _LONGEST_BACKOFF_SECONDS)
    task.round += 1
    admission.auction_again(state, step, task, step.now + pause * step.random.uniform(0.5, 1))


def _reopen(state: LedgerState, step: Step, task: TaskRecord, event: Move, **detail: Any) -> None:
    move(state, step, task, event, agent=task.agent, **detail)
    task.agent, task.verifiers = None, []
