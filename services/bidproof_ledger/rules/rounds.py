"""What the auctioneer and the verifier report of a round, and whether another one follows."""

from typing import Any

from bidproof.runtime.internal import (
    Abandoned,
    Awarded,
    Check,
    Closed,
    Delivered,
    Outcome,
    Reply,
    SignedAnswer,
)
from bidproof.runtime.rules import Step
from bidproof_ledger.rules import endings, lanes
from bidproof_ledger.rules.book import Book
from bidproof_ledger.rules.lifecycle import move, record
from bidproof_ledger.rules.records import AnswerRow, TaskRecord

_LONGEST_BACKOFF_SECONDS = 60
_LEAST_POSTPONEMENT_SECONDS = 0.1


def on_awarded(book: Book, step: Step, awarded: Awarded) -> None:
    if task := _current(book, awarded):
        winner = awarded.bids[0]
        task.agent = winner.agent
        detail = {"work": awarded.work, "bidders": awarded.bidders, "bids": awarded.bids}
        move(book, step, task, "running", "awarded", agent=task.agent, price=winner.price, **detail)


def on_delivered(book: Book, step: Step, delivered: Delivered) -> None:
    if not (task := _current(book, delivered)):
        return
    result = delivered.result
    task.owner, task.work, task.result_hash = result.owner, result.work, result.result_hash
    task.output_bytes = _store(book, task, result)
    task.cost = result.price
    move(book, step, task, "verifying", "delivered", agent=result.agent)
    if task.terms.verify.method == "none":
        endings.accept(book, step, task, "unverified", votes=[])
    else:
        step.send("verifier", Check(order=lanes.order_for(task), result=result))


def on_abandoned(book: Book, step: Step, abandoned: Abandoned) -> None:
    if not (task := _current(book, abandoned)):
        return
    agent, message, retry_after = abandoned.agent, abandoned.message, abandoned.retry_after
    if retry_after is not None:
        task.shunned[agent] = step.now + max(retry_after, _LEAST_POSTPONEMENT_SECONDS)
        _reopen(book, step, task, "postponed", retry_after=retry_after, message=message)
        lanes.send_to_auction(book, step, task)
        return
    task.shunned[agent] = 0
    detail = {"failure_class": abandoned.failure_class, "message": message}
    if task.round >= task.terms.max_rounds:
        record(book, step, task, "abandoned", agent=agent, **detail)
        endings.fail(book, step, task, abandoned.failure_class, message)
        return
    _reopen(book, step, task, "abandoned", **detail)
    pause = min(book.tuning.backoff_seconds * 2 ** (task.round - 1), _LONGEST_BACKOFF_SECONDS)
    task.round += 1
    lanes.send_to_auction(book, step, task, step.now + pause * step.random.uniform(0.5, 1))


def on_outcome(book: Book, step: Step, outcome: Outcome) -> None:
    if not (task := _current(book, outcome)):
        return
    for verdict in outcome.verdicts:
        _store(book, task, verdict)
    votes = outcome.votes
    task.verifiers = sorted(vote.agent for vote in votes)
    task.contested |= not all(vote.agrees for vote in votes)
    if outcome.basis:
        task.cost += sum(vote.price for vote in votes if vote.agrees)
        endings.accept(book, step, task, outcome.basis, votes=votes)
        return
    if outcome.failure_class == "verification_rejected":
        step.send("auctioneer", Closed(number=task.number, accepted=False))
    if outcome.status == "rejected" and task.round < task.terms.max_rounds:
        assert task.owner
        task.barred.append(task.owner)
        _reopen(book, step, task, "rejected", message=outcome.message, votes=votes)
        task.round += 1
        lanes.send_to_auction(book, step, task)
        return
    ran_out = f", in the last of {task.round} rounds" if outcome.status == "rejected" else ""
    endings.dispute(book, step, task, outcome.failure_class, outcome.message + ran_out, votes=votes)


def _current(book: Book, reply: Reply) -> TaskRecord | None:
    """The task, unless it was cancelled or failed while this was on its way."""
    task = book.tasks.get(reply.number)
    return task if task and task.in_market and task.attempt == reply.attempt else None


def _reopen(book: Book, step: Step, task: TaskRecord, event: str, **detail: Any) -> None:
    move(book, step, task, "pending", event, agent=task.agent, **detail)
    task.agent, task.verifiers, task.cost = None, [], 0


def _store(book: Book, task: TaskRecord, answer: SignedAnswer) -> int:
    """Keep an answer as it was signed, and return its size."""
    body = answer.body.encode()
    task.answers_bytes += len(body)
    book.answers.add(
        AnswerRow(
            task.number,
            answer.work,
            answer.kind,
            answer.agent,
            answer.owner,
            answer.round,
            answer.price,
            answer.result_hash,
            body,
            answer.signature,
        )
    )
    return len(body)
