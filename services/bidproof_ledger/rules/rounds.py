"""What the auctioneer and the verifier report of a round, and whether another one follows."""

from typing import Any

from bidproof.proofs.entries import WinningBid
from bidproof.runtime.internal import (
    Abandoned,
    Awarded,
    Check,
    Closed,
    Delivered,
    Outcome,
    Returned,
    Unwinnable,
)
from bidproof.runtime.leases import CRASHES_TO_ISOLATE
from bidproof.runtime.rules import Step
from bidproof.tasks import FailureClass
from bidproof_ledger.rules import answers, audits, endings, lanes, payments
from bidproof_ledger.rules.book import Book
from bidproof_ledger.rules.lifecycle import move, record
from bidproof_ledger.rules.records import TaskRecord

_LONGEST_BACKOFF_SECONDS = 60
_LEAST_POSTPONEMENT_SECONDS = 0.1


def on_awarded(book: Book, step: Step, awarded: Awarded) -> None:
    if not (task := book.current(awarded)):
        return
    winner = awarded.bids[0]
    if task.feedback and task.terms.verify.recomputes:
        task.note_shown([book.principals[winner.agent].owner])
    bid = WinningBid(
        agent=winner.agent,
        price=winner.price,
        expected_cost=winner.expected_cost,
        bidders=awarded.bidders,
    )
    detail = {"work": awarded.work, "bidders": awarded.bidders, "bids": awarded.bids}
    if awarded.is_spare:
        task.spare_bid = bid
        record(book, step, task, "doubled", agent=bid.agent, price=bid.price, **detail)
    else:
        task.agent, task.bid, task.spare_bid = bid.agent, bid, None
        move(book, step, task, "running", "awarded", agent=bid.agent, price=bid.price, **detail)


def on_returned(book: Book, step: Step, returned: Returned) -> None:
    if task := book.current(returned):
        lane = book.lanes[task.lane]
        lane.round_credits = max(lane.round_credits, returned.credits)
        lanes.auction_again(book, step, task)


def on_unwinnable(book: Book, step: Step, unwinnable: Unwinnable) -> None:
    if task := book.current(unwinnable):
        endings.fail(book, step, task, "policy_rejection", unwinnable.message)


def on_delivered(book: Book, step: Step, delivered: Delivered) -> None:
    if not (task := book.current(delivered)):
        return
    result = delivered.result
    _note_runner(task, result.agent)
    if missing := book.fetched.lacks(result.agent, result.files):
        step.send("auctioneer", Closed(number=task.number, accepted=False))
        _lose_round(book, step, task, "invalid_output", f"its file {missing!r} was not uploaded")
        return
    answers.store(book, task, result)
    answers.adopt(task, result)
    move(book, step, task, "verifying", "delivered", agent=result.agent)
    if task.terms.verify.checks:
        order = lanes.order_for(book, task)
        step.send(
            "verifier",
            Check(order=order, result=result, expected=task.terms.expected, seen=task.shown),
        )
    else:
        book.submission_of(task).rounds_done += 1
        endings.accept(book, step, task, "unverified", votes=[])


def on_abandoned(book: Book, step: Step, abandoned: Abandoned) -> None:
    if not (task := book.current(abandoned)):
        return
    message, retry_after = abandoned.message, abandoned.retry_after
    _note_runner(task, abandoned.agent)
    if abandoned.crashed:
        # A loss that costs a round may still be another task's doing, so it must not happen twice.
        task.crashes += CRASHES_TO_ISOLATE if retry_after is None else 1
    if retry_after is None:
        _lose_round(book, step, task, abandoned.failure_class, message)
        return
    task.shunned[abandoned.agent] = step.now + max(retry_after, _LEAST_POSTPONEMENT_SECONDS)
    if abandoned.crashed:
        _reopen(book, step, task, "interrupted", message=message)
    else:
        _reopen(book, step, task, "postponed", retry_after=retry_after, message=message)
    lanes.auction_again(book, step, task)


def on_outcome(book: Book, step: Step, outcome: Outcome) -> None:
    if not (task := book.current(outcome)):
        return
    if task.auditing:
        audits.conclude(book, step, task, outcome)
        return
    book.submission_of(task).rounds_done += 1
    answers.take_outcome(book, task, outcome)
    votes = outcome.votes
    if outcome.refuted or (outcome.basis and outcome.winner):
        step.send("auctioneer", Closed(number=task.number, accepted=False))
    if outcome.refuted:
        payments.pay_for_rejection(book, task, votes)
    if outcome.basis:
        payments.pay_for_matching(book, task, outcome.earlier)
        endings.accept(book, step, task, outcome.basis, votes)
    elif outcome.status == "disputed":
        endings.dispute(book, step, task, outcome.failure_class, outcome.message, votes=votes)
    else:
        assert task.owner
        step.send("auctioneer", Closed(number=task.number))
        task.barred.append(task.owner)
        task.favoured = outcome.favoured
        task.feedback = [v.evidence for v in votes if v.evidence and not v.agrees] or task.feedback
        _reopen(book, step, task, "rejected", message=outcome.message, votes=votes)
        task.round += 1
        lanes.auction_again(book, step, task)


def _note_runner(task: TaskRecord, agent: str) -> None:
    """Of two agents that ran it side by side, the run is that of the one which ended it."""
    if task.spare_bid and task.spare_bid.agent == agent:
        task.agent, task.bid = agent, task.spare_bid


def _lose_round(
    book: Book, step: Step, task: TaskRecord, failure_class: FailureClass, message: str
) -> None:
    assert task.agent
    book.submission_of(task).rounds_done += 1
    task.shunned[task.agent] = 0
    task.last_failure = f"{task.agent} failed: {message[:300]}"
    detail = {"failure_class": failure_class, "message": message}
    if task.round >= task.terms.max_rounds:
        record(book, step, task, "abandoned", agent=task.agent, **detail)
        endings.fail(book, step, task, failure_class, message)
        return
    _reopen(book, step, task, "abandoned", **detail)
    pause = min(book.tuning.backoff_seconds * 2 ** (task.round - 1), _LONGEST_BACKOFF_SECONDS)
    task.round += 1
    lanes.auction_again(book, step, task, step.now + pause * step.random.uniform(0.5, 1))


def _reopen(book: Book, step: Step, task: TaskRecord, event: str, **detail: Any) -> None:
    move(book, step, task, "pending", event, agent=task.agent, **detail)
    task.agent, task.verifiers = None, []
