"""Who may see a decision, and who may look after it."""

from typing import Any

from bidproof.errors import Conflict, Forbidden, NotFound
from bidproof.protocol.principals import Principal, Role
from bidproof.runtime.core.step import Request
from bidproof.wording.decisions import latest_act
from bidproof_decisions.rows import Case
from bidproof_decisions.state import DecisionsState

ARBITERS: frozenset[Role] = frozenset({"arbiter", "admin"})
PEOPLE: frozenset[Role] = ARBITERS | {"requester"}


def may_see(principal: Principal, case: Case) -> bool:
    if principal.role == "agent":
        return case.view.binding is not None and case.view.binding.consultant == principal.name
    return principal.role in ARBITERS or principal.name in (case.created_by, case.requester)


def seen(request: Request[Any], id: str, case: Case | None) -> Case:
    """The decision, if the caller may read it. No refusal tells whether another's exists."""
    if request.scope not in (None, id):
        raise Forbidden("a consultation credential is good for its own decision alone")
    if case and may_see(request.sender, case):
        return case
    if request.sender.role == "agent":
        raise Forbidden(f"{request.sender.name} is not the consultant of {id}")
    raise NotFound(f"there is no decision {id!r}", reason="unknown_decision", about=id)


def to_change(state: DecisionsState, request: Request[Any]) -> Case:
    """The decision that a request names, if the caller has a part in it."""
    case = seen(request, request.body.id, state.cases.get(request.body.id))
    sender = request.sender
    if request.scope and case.is_closed:
        raise Forbidden(f"{case.id} is {case.status}, so its consultation credential only reads")
    if sender.role == "requester" and sender.name != case.created_by:
        raise Forbidden(f"only {case.created_by}, an arbiter or an admin may change {case.id}")
    return case


def require_status(case: Case, act: str, *statuses: str) -> None:
    if case.status not in statuses:
        why = f" ({latest})" if (latest := latest_act(case.view)) else ""
        raise Conflict(
            f"{case.id} is {case.status}{why}; {act} needs it to be {' or '.join(statuses)}",
            reason="wrong_status",
        )


def require_unclosed(case: Case) -> None:
    if case.is_closed:
        raise Conflict(f"{case.id} is {case.status}, and can only be read", reason="wrong_status")
