"""Creating a decision, and changing what it asks."""

import re
from typing import Any

from bidproof.decisions.definition import Option
from bidproof.decisions.requests import CreateDecision, PatchDecision
from bidproof.decisions.views import Asked, Decision, OptionView
from bidproof.errors import Conflict, Forbidden, Invalid, TooLarge
from bidproof.market.dispute_messages import Workers
from bidproof.protocol.approvals import ID_PREFIX
from bidproof.runtime.core.step import Request, Step
from bidproof_decisions.rows import Case
from bidproof_decisions.rules import access, notifications
from bidproof_decisions.rules.bindings import require_independent
from bidproof_decisions.rules.idempotency import fingerprint
from bidproof_decisions.state import DecisionsState

DISPUTE_PREFIX = "dispute-"
_WORDING = {"title", "question", "summary", "options"}
_MOST_RELATED = 1000


def asked(case: Case) -> Asked:
    return Asked(**{name: getattr(case.view, name) for name in Asked.model_fields})


def record_version(
    state: DecisionsState, step: Step, case: Case, by: str, reason: str | None
) -> None:
    state.record(step, case, "version", by, asked(case).model_dump() | {"reason": reason})
    notifications.notify(state, step, case, "patched" if reason else "created")


def on_create(state: DecisionsState, step: Step, request: Request[CreateDecision]) -> Decision:
    wanted, sender = request.body, request.sender
    original = fingerprint(wanted.model_dump())
    if wanted.id.startswith(DISPUTE_PREFIX):
        raise Invalid(f"ids that begin with {DISPUTE_PREFIX!r} are kept for disputes")
    if re.fullmatch(rf"{ID_PREFIX}\d+-\d+", wanted.id):
        raise Invalid(f"ids such as {wanted.id} are kept for the approvals that tasks ask for")
    if known := state.cases.get(wanted.id):
        if known.original != original or not access.may_see(sender, known):
            raise Conflict(
                f"the id {wanted.id} is taken by another definition; patch that one",
                reason="id_taken",
                about=wanted.id,
            )
        return known.view
    _check_superseded(state, request, wanted.id, wanted.supersedes_id)
    view = Decision(
        **wanted.model_dump(exclude={"supersedes_id"}),
        supersedes_id=None,
        revision=1,
        status="open",
        created_by=sender.name,
        created_at=step.at,
        updated_at=step.at,
    )
    case = state.add(step, Case(wanted.id, state.last_case + 1, original, view))
    _attach(state, step, case, request.prepared)
    _supersede(state, step, case, wanted.supersedes_id)
    record_version(state, step, case, sender.name, None)
    return case.view


def patch(state: DecisionsState, step: Step, case: Case, request: Request[PatchDecision]) -> None:
    changes = _checked_changes(state, case, request)
    if "task_id" in changes:
        _attach(state, step, case, request.prepared)
    if "supersedes_id" in changes:
        _supersede(state, step, case, changes["supersedes_id"])
    status = "needs_reconsideration" if case.view.response else "open"
    state.update(step, case, **changes, status=status, revision=case.view.revision + 1)
    record_version(state, step, case, request.sender.name, request.body.reason)


def _checked_changes(
    state: DecisionsState, case: Case, request: Request[PatchDecision]
) -> dict[str, Any]:
    given = request.body.changes
    if request.sender.role == "agent" and (beyond := given.keys() - _WORDING):
        raise Forbidden(f"a consultant may patch the wording and the options, not {min(beyond)}")
    access.require_unclosed(case)
    if case.view.approval:
        raise Conflict("an approval cannot be patched: it asks what its task says")
    if "options" in given:
        given["options"] = list(map(_shown, given["options"]))
    changes = {name: value for name, value in given.items() if value != getattr(case.view, name)}
    if case.view.dispute:
        if case.status == "accepted":
            raise Conflict(f"{case.id} has settled its task, so what it asked stays as it is")
        if fixed := changes.keys() & {"options", "task_id"}:
            raise Conflict(f"a dispute's {min(fixed)} cannot be patched: its task is the source")
    if "supersedes_id" in changes:
        _check_superseded(state, request, case.id, changes["supersedes_id"])
    if changes.get("task_id") and case.view.binding:
        require_independent(state.principals[case.view.binding.consultant], request.prepared)
    return changes


def _shown(option: Option) -> OptionView:
    return OptionView(**option.model_dump())


def _check_superseded(
    state: DecisionsState, request: Request[Any], id: str, older: str | None
) -> None:
    if older is None:
        return
    if older == id:
        raise Invalid("a decision cannot supersede itself")
    case = access.seen(request, older, state.cases.get(older))
    if len(case.view.related_decision_ids) >= _MOST_RELATED:
        raise TooLarge(f"{older} has reached the limit of {_MOST_RELATED:,} related decisions")
    while case.supersedes_id:
        if case.supersedes_id == id:
            raise Invalid(f"{id} would supersede itself, by way of {older}")
        case = state.cases[case.supersedes_id]


def _attach(state: DecisionsState, step: Step, case: Case, task: Workers | None) -> None:
    case.requester, case.task = (task.requester, task.task) if task else (None, None)
    name = f"{task.requester}/{task.task}" if task else None
    state.update(step, case, task=name, submission=task.submission if task else None)


def _supersede(state: DecisionsState, step: Step, case: Case, older: str | None) -> None:
    if former := case.supersedes_id:
        for one, other in ((case, former), (state.cases[former], case.id)):
            related = [id for id in one.view.related_decision_ids if id != other]
            state.update(step, one, related_decision_ids=related)
    if older:
        for one, other in ((case, older), (state.cases[older], case.id)):
            state.update(step, one, related_decision_ids=[*one.view.related_decision_ids, other])
    state.update(step, case, supersedes_id=older)
