"""A task with `approval` stays blocked, once its needs are met, until a person lets it go."""

from pydantic_core import from_json

from bidproof.market.approval_messages import ApprovalDecided, ApprovalWanted
from bidproof.protocol.approvals import APPROVED, REFUSED, WAITING, Approval, approval_id
from bidproof.protocol.for_each import is_child_id
from bidproof.protocol.views import TaskError
from bidproof.runtime.core.step import Step
from bidproof_ledger.rows.tasks import TaskRecord
from bidproof_ledger.rules.tasks import admission, outcomes
from bidproof_ledger.rules.tasks.lifecycle import move, record
from bidproof_ledger.state import LedgerState


def release_or_ask(state: LedgerState, step: Step, task: TaskRecord) -> None:
    """For a blocked task whose needs are all accepted."""
    if task.lacks_approval:
        _ask(state, step, task)
    elif task.awaits_children:
        state.note_due(task).retries = True
    else:
        move(state, step, task, "released", **({"approved": True} if task.approval else {}))
        admission.enqueue(state, step, task)


def on_decided(state: LedgerState, step: Step, decided: ApprovalDecided) -> None:
    task, approval = state.tasks[decided.number], decided.approval
    if task.approval != Approval(decision=approval.decision, status=WAITING):
        return
    task.approval = approval
    who = approval.model_dump(include={"decision", "by", "reviewed_by"})
    record(state, step, task, approval.status, **who)
    if approval.status == APPROVED:
        release_or_ask(state, step, task)
    else:
        why = TaskError(failure_class=REFUSED, message=f"it was {approval.words}")
        outcomes.cancel(state, step, task, why)


def is_held_by_parent(state: LedgerState, task: TaskRecord) -> bool:
    """A child runs on its parent's approval, so it may not be retried without that."""
    parent = is_child_id(task.id) and state.by_id.get((task.requester, task.terms.parent or ""))
    return bool(parent and parent.lacks_approval)


def _ask(state: LedgerState, step: Step, task: TaskRecord) -> None:
    terms, inline = task.terms, task.inline_input
    assert terms.approval
    task.approval = Approval(decision=approval_id(task.number, task.revision), status=WAITING)
    task.is_shown_for_approval = True
    record(state, step, task, "held", decision=task.approval.decision)
    wanted = ApprovalWanted(
        number=task.number,
        revision=task.revision,
        requester=task.requester,
        task=task.id,
        submission=task.submission,
        capability=task.capability,
        question=terms.approval,
        input=inline and from_json(inline),
        input_omitted=inline is None,
        files=terms.files,
        needs=terms.needs,
        for_each=terms.for_each,
        earlier=task.earlier_approval,
    )
    step.send("decisions", wanted)
