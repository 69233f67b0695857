"""What a person decided."""

from bidproof.market.dispute_messages import Consulted, Decided, DecisionMade
from bidproof.market.messages import Shown
from bidproof.runtime.core.step import Step
from bidproof_ledger.rows.tasks import TaskRecord
from bidproof_ledger.rules import log
from bidproof_ledger.rules.review import known_answers, rulings
from bidproof_ledger.rules.tasks import outcomes, start
from bidproof_ledger.rules.tasks.lifecycle import record
from bidproof_ledger.state import LedgerState


def on_decided(state: LedgerState, step: Step, decided: Decided) -> None:
    task = state.tasks[decided.number]
    if (task.status, task.revision) != ("disputed", decided.revision):
        return
    # Only 0.1.0 left such a task disputed. A leading answer is no ground to overrule the known one.
    is_unexamined = decided.choice == "known" or not decided.is_known_answer
    if is_unexamined and task.terms.expected is not None:
        known_answers.deliver(state, step, task)
        return
    if decided.choice == "known":
        return
    task.decided_revision = task.revision
    record(
        state,
        step,
        task,
        "decided",
        decision=decided.decision,
        by=decided.by,
        choice=decided.choice,
    )
    if decided.choice == "retry":
        start.retry(state, step, task)
    elif decided.choice == "fail":
        outcomes.fail(
            state, step, task, "verification_rejected", f"{decided.by} rejected every answer"
        )
    else:
        _accept(state, step, task, decided)


def carry_out_deferred(state: LedgerState, step: Step) -> None:
    for deferred in state.fetched.deferred:
        state.deferred.drop(deferred.number)
        on_decided(state, step, deferred.decided)


def on_shown(state: LedgerState, step: Step, shown: Consulted | Shown) -> None:
    task = state.tasks[shown.number]
    task.note_shown([shown.owner])
    state.changed(task)


def on_decision_made(state: LedgerState, step: Step, made: DecisionMade) -> None:
    fields = {"decision": made.decision, "revision": made.revision, "by": made.by}
    log.append(state, step, "decision", **fields, stage=made.step, content_hash=made.content_hash)


def _accept(state: LedgerState, step: Step, task: TaskRecord, decided: Decided) -> None:
    if decided.choice == "output":
        chosen = rulings.typed(state, task, decided.by, decided.output)
    else:
        given = state.fetched.answers[task.number]
        chosen = next(answer for answer in given if answer.work == decided.work)
    rulings.accept(state, step, task, chosen, "decision")
    if decided.is_known_answer:
        task.is_known = True
        rulings.teach(state, step, task, chosen.output)
