"""Settles a task by an answer that was chosen from outside, and not by its agents' votes."""

from typing import Any

from bidproof.market.dispute_messages import Taught
from bidproof.market.messages import SignedAnswer, Vote
from bidproof.runtime.core.step import Step
from bidproof_ledger.rows.tasks import TYPED_WORK, TaskRecord
from bidproof_ledger.rules.review import disputes
from bidproof_ledger.rules.tasks import admission, answers, outcomes
from bidproof_ledger.state import LedgerState


def accept(
    state: LedgerState, step: Step, task: TaskRecord, chosen: SignedAnswer, basis: str
) -> None:
    """Those who gave the same answer are paid. Its earlier answers must have been fetched."""
    votes = adopt(state, task, chosen)
    if basis != "decision":  # or they go on naming the fields that are a person's
        task.contested_fields = []
    outcomes.accept(state, step, task, basis, votes)


def adopt(state: LedgerState, task: TaskRecord, chosen: SignedAnswer) -> list[Vote]:
    """Make an answer the result, and return the others as votes on it."""
    verify = task.terms.verify
    votes = [
        Vote.on(chosen.output, chosen.files, answer, verify.compare)
        for answer in _latest(state, task)
        if answer.work != chosen.work and verify.recomputes
    ]
    given = state.fetched.answers.setdefault(task.number, [])
    if chosen not in given:
        answers.store(state, task, chosen)
        given.append(chosen)
    answers.adopt(task, chosen)
    task.error = task.confidence = None
    task.contested, task.verifiers = True, sorted(vote.agent for vote in votes)
    return votes


def teach(state: LedgerState, step: Step, task: TaskRecord, right: Any) -> None:
    """Let the verifier learn who was right."""
    if task.terms.verify.recomputes and (latest := _latest(state, task)):
        order = admission.order_for(state, task)
        step.send("verifier", Taught(order=order, answers=latest, expected=right))


def typed(state: LedgerState, task: TaskRecord, by: str, output: Any) -> SignedAnswer:
    """An output that a person or a reviewer gave, which nobody is paid for."""
    return answers.unsigned(state, task, "decision", f"{TYPED_WORK}{task.revision}", by, output, {})


def _latest(state: LedgerState, task: TaskRecord) -> list[SignedAnswer]:
    given = [a for a in state.fetched.answers.get(task.number, []) if a.is_from_agent]
    return [answer for camp in disputes.alike(task, given) for answer in camp]
