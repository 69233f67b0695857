"""What a person decided."""

from pydantic_core import to_json

from bidproof.market.dispute_messages import Consulted, Decided, DecisionMade, Taught
from bidproof.market.messages import Shown, SignedAnswer, Vote
from bidproof.protocol.compare import same_answer
from bidproof.protocol.json_values import canonical, sha256
from bidproof.runtime.core.step import Step
from bidproof_ledger.rows import TaskRecord
from bidproof_ledger.rules import log
from bidproof_ledger.rules.review import disputes
from bidproof_ledger.rules.tasks import admission, answers, outcomes, start
from bidproof_ledger.rules.tasks.lifecycle import record
from bidproof_ledger.state import LedgerState


def on_decided(state: LedgerState, step: Step, decided: Decided) -> None:
    task = state.tasks[decided.number]
    if (task.status, task.revision) != ("disputed", decided.revision):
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


def _judged(
    state: LedgerState, task: TaskRecord, decided: Decided
) -> tuple[SignedAnswer, list[Vote], list[SignedAnswer]]:
    """The answer that was chosen, the others as votes on it, and each owner's latest answer."""
    given = state.fetched.answers[task.number]
    if decided.choice == "output":
        chosen = _typed(state, task, decided)
    else:
        chosen = next(answer for answer in given if answer.work == decided.work)
    verify = task.terms.verify
    latest = [answer for camp in disputes.alike(task, given) for answer in camp]
    votes = [
        Vote(
            **{
                name: getattr(answer, name) for name in ("work", "agent", "owner", "round", "price")
            },
            agrees=same_answer(verify.compare, answer, chosen),
        )
        for answer in latest
        if answer.work != chosen.work and verify.recomputes
    ]
    return chosen, votes, latest


def _accept(state: LedgerState, step: Step, task: TaskRecord, decided: Decided) -> None:
    chosen, votes, latest = _judged(state, task, decided)
    if decided.choice == "output":
        answers.store(state, task, chosen)
    answers.adopt(task, chosen)
    task.error = task.confidence = None
    task.contested, task.verifiers = True, sorted(vote.agent for vote in votes)
    outcomes.accept(state, step, task, "decision", votes)
    if decided.is_known_answer and task.terms.verify.recomputes:
        order = admission.order_for(state, task)
        step.send("verifier", Taught(order=order, answers=latest, expected=chosen.output))


def _typed(state: LedgerState, task: TaskRecord, decided: Decided) -> SignedAnswer:
    """An output that a person typed, in the shape of an answer. Only the log vouches for it."""
    work = f"decision:{task.revision}"
    body = {
        "kind": "decision",
        "deployment": state.deployment,
        "requester": task.requester,
        "task": task.id,
        "round": task.round,
        "agent": decided.by,
        "auction": "",
        "work": work,
        "input_hash": task.input_hash,
        "output": decided.output,
    }
    return SignedAnswer(
        work=work,
        kind="decision",
        agent=decided.by,
        owner=state.principals[decided.by].owner,
        version="",
        round=task.round,
        price=0,
        result_hash=sha256(canonical(decided.output)),
        body=to_json(body).decode(),
        signature="",
    )
