"""Makes a decision of a task that needs approval, and tells the ledger what came of it."""

from bidproof.decisions.views import Decision, HeldTask, OptionView
from bidproof.market.approval_messages import ApprovalDecided, ApprovalWanted, ApprovalWithdrawn
from bidproof.protocol.approvals import APPROVE, APPROVED, REFUSE, REFUSED, Approval, approval_id
from bidproof.protocol.limits import MAX_ID_CHARS
from bidproof.runtime.core.step import Step
from bidproof_decisions.rows import Case
from bidproof_decisions.rules import disputes
from bidproof_decisions.rules.definitions import record_version
from bidproof_decisions.state import DecisionsState

_OPTIONS = [
    OptionView(id=APPROVE, label="Approve", description="The task starts, and is paid for."),
    OptionView(id=REFUSE, label="Refuse", description="The task is cancelled."),
]


def id_of(message: ApprovalWanted | ApprovalWithdrawn) -> str:
    return approval_id(message.number, message.revision)


def on_wanted(state: DecisionsState, step: Step, wanted: ApprovalWanted) -> None:
    if (id := id_of(wanted)) in state.cases:
        return
    earlier = wanted.earlier
    view = Decision(
        id=id,
        revision=1,
        status="open",
        title=f"Approval of {wanted.capability}: {wanted.task}"[:MAX_ID_CHARS],
        question=wanted.question,
        summary=f"It was asked before, in {earlier.decision}: {earlier.words}." if earlier else "",
        options=_OPTIONS,
        requires_authorization=True,
        task_id=wanted.task,
        task=f"{wanted.requester}/{wanted.task}",
        submission=wanted.submission,
        supersedes_id=None,
        created_by=wanted.requester,
        created_at=step.at,
        updated_at=step.at,
        approval=HeldTask(
            task_revision=wanted.revision,
            capability=wanted.capability,
            input=wanted.input,
            input_omitted=wanted.input_omitted,
            files=wanted.files,
            needs=wanted.needs,
            for_each=wanted.for_each,
        ),
    )
    case = Case(id, state.last_case + 1, original="", view=view, task_number=wanted.number)
    case.requester, case.task = wanted.requester, wanted.task
    record_version(state, step, state.add(step, case), wanted.requester, None)


def on_withdrawn(state: DecisionsState, step: Step, withdrawn: ApprovalWithdrawn) -> None:
    disputes.withdraw(state, step, id_of(withdrawn))


def settle(step: Step, case: Case) -> None:
    held, response, review = case.view.approval, case.view.response, case.view.review
    if held is None:
        return
    assert response and review and case.task_number is not None
    approval = Approval(
        decision=case.id,
        status=APPROVED if response.option_id == APPROVE else REFUSED,
        by=response.by,
        reviewed_by=review.by,
        at=review.at,
    )
    step.send("ledger", ApprovalDecided(number=case.task_number, approval=approval))
