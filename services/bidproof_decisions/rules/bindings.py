"""Gives a decision its consultant, and the consultant its credential."""

from bidproof.decisions.requests import Bind, IssueCredential
from bidproof.decisions.views import BindingView
from bidproof.errors import Conflict, Invalid, NotFound, Unavailable
from bidproof.market.dispute_messages import Consulted, Workers
from bidproof.protocol.principals import Principal
from bidproof.protocol.replies import Done
from bidproof.protocol.tokens import Token
from bidproof.runtime.core.step import Request, Step
from bidproof_decisions.rows import Case
from bidproof_decisions.rules import access, notifications
from bidproof_decisions.state import DecisionsState


def require_binding(case: Case) -> BindingView:
    if case.view.binding is None:
        raise Conflict(
            f"{case.id} has no consultation; bind a consultant and a thread first",
            reason="wrong_status",
        )
    return case.view.binding


def require_independent(consultant: Principal, task: Workers) -> None:
    if consultant.owner in task.owners:
        raise Conflict(
            f"{consultant.name} cannot be consulted on {task.task!r}: an agent of its owner, "
            f"{consultant.owner}, executed or verified that task",
            reason="not_independent",
            about=consultant.name,
        )


def bind(state: DecisionsState, step: Step, case: Case, request: Request[Bind]) -> None:
    wanted = request.body
    if bound := case.view.binding:
        if (bound.consultant, bound.thread_id) == (wanted.consultant, wanted.thread_id):
            return
        raise Conflict(
            f"{case.id} is bound for good to {bound.consultant}, {bound.thread_id!r}",
            reason="already_done",
        )
    access.require_unclosed(case)
    _check_consultant(state, case, wanted.consultant, request.prepared)
    if any(other.thread_id == wanted.thread_id for other in state.cases.values()):
        raise Conflict(
            f"the thread {wanted.thread_id!r} serves another decision",
            reason="id_taken",
            about=wanted.thread_id,
        )
    binding = BindingView(
        decision_id=case.id,
        consultant=wanted.consultant,
        thread_id=wanted.thread_id,
        by=request.sender.name,
        at=step.at,
    )
    if case.view.dispute and case.task_number is not None:
        owner = state.principals[wanted.consultant].owner
        step.send("ledger", Consulted(number=case.task_number, owner=owner))
    state.update(step, case, binding=binding)
    state.record(step, case, "binding", binding.by, binding.model_dump(mode="json"))
    notifications.notify(state, step, case, "bound", topic=notifications.CONSULTATION)


def on_credential(state: DecisionsState, step: Step, request: Request[IssueCredential]) -> Done:
    case, wanted = access.to_change(state, request), request.body
    consultant = require_binding(case).consultant
    if (taken := state.tokens.get(wanted.digest)) and taken.decision != case.id:
        raise Conflict("that digest is taken")
    for old in list(state.tokens.values()):
        if old.decision == case.id or (old.decision and old.expires_at <= step.now):
            state.tokens.drop(old.digest)
    expires_at = step.now + wanted.seconds
    state.tokens.put(
        Token(digest=wanted.digest, principal=consultant, expires_at=expires_at, decision=case.id)
    )
    return Done()


def _check_consultant(state: DecisionsState, case: Case, name: str, task: Workers | None) -> None:
    if not (consultant := state.principals.get(name)) or consultant.revoked:
        raise NotFound(f"nobody called {name} is enrolled", reason="unknown_principal", about=name)
    if consultant.role != "agent":
        raise Invalid(f"{name} has the role {consultant.role}; a consultant is an agent")
    if case.task is None:
        return
    if task is None or (task.requester, task.task) != (case.requester, case.task):
        raise Unavailable(f"the task of {case.id} has just changed; try again")
    require_independent(consultant, task)
