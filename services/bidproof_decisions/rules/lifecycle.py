"""A decision's way from a response to the archive."""

from typing import Any

from bidproof.decisions import forms
from bidproof.decisions.definition import NEEDS_ATTENTION
from bidproof.decisions.requests import AcceptLeading
from bidproof.decisions.views import (
    ArchiveView,
    CompletionView,
    LeadingAccepted,
    ResponseView,
    ReviewView,
)
from bidproof.errors import BidproofError, Conflict, Invalid
from bidproof.market.dispute_messages import DecisionMade
from bidproof.protocol.replies import Problem, Refusal
from bidproof.protocol.schemas import check_output
from bidproof.runtime.core.step import Request, Step
from bidproof_decisions.rows import Case
from bidproof_decisions.rules import access, approvals, disputes, idempotency, notifications
from bidproof_decisions.rules.bindings import require_binding
from bidproof_decisions.rules.definitions import asked
from bidproof_decisions.state import DecisionsState


def respond(
    state: DecisionsState, step: Step, case: Case, request: Request[forms.Response]
) -> None:
    _take(state, step, case, _response(step, case, request.sender.name, request.body))
    notifications.notify(state, step, case, "responded")


def review(state: DecisionsState, step: Step, case: Case, request: Request[forms.Review]) -> None:
    given, response = request.body, case.view.response
    access.require_status(case, "a review", "pending_review")
    assert response
    if given.response_id not in (None, response.id):
        raise Conflict(
            f"{case.id} has a newer response, by {response.by}; read it again", reason="stale"
        )
    if given.verdict == "accept":
        disputes.require_settling(case, response)
    fields = given.model_dump(include={"verdict", "reason", "impact", "execution_plan"})
    _review(state, step, case, request.sender.name, **fields)


def respond_and_accept(
    state: DecisionsState, step: Step, case: Case, request: Request[forms.Response]
) -> None:
    _accept_at_once(state, step, case, request.sender.name, request.body, in_bulk=False)


def on_accept_leading(
    state: DecisionsState, step: Step, request: Request[AcceptLeading]
) -> LeadingAccepted:
    def accept(id: str, revision: int) -> None:
        case = access.seen(request, id, state.cases.get(id))
        idempotency.require_revision(case, revision)
        access.require_status(case, "a response", *NEEDS_ATTENTION)
        if not (leader := case.view.dispute and case.view.dispute.leading_option_id):
            raise Conflict(f"no answer leads in {id}; decide it by itself")
        key = request.body.idempotency_key
        given = forms.Response(option_id=leader, expected_revision=revision, idempotency_key=key)
        _accept_at_once(state, step, case, request.sender.name, given, in_bulk=True)

    def accept_all() -> LeadingAccepted:
        refused: dict[str, Problem] = {}
        for id, revision in request.body.decisions.items():
            try:
                accept(id, revision)
            except BidproofError as error:
                refused[id] = Refusal.of(error).error
        accepted = [id for id in request.body.decisions if id not in refused]
        return LeadingAccepted(accepted=accepted, refused=refused)

    return idempotency.once(state, request, "accept_leading", LeadingAccepted, accept_all)


def complete(
    state: DecisionsState, step: Step, case: Case, request: Request[forms.Completion]
) -> None:
    access.require_status(case, "completion", "accepted", "needs_reconsideration")
    if case.view.holds_task and case.status != "accepted":
        raise Conflict(
            f"the task of {case.id} still waits; accept a response, or cancel the task",
            reason="unfinished",
        )
    require_binding(case)
    if unfinished := [m for m in state.thread_of(case) if m.status != "completed"]:
        raise Conflict(
            f"the message {unfinished[0].id} is {unfinished[0].status}; "
            "wait for its reply, or abandon it",
            reason="unfinished",
        )
    fields = request.body.model_dump(include={"conclusion", "handoff", "evidence"})
    done = CompletionView(**fields, by=request.sender.name, at=step.at)
    state.update(step, case, status="completed", archive_status="pending", completion=done)
    data = done.model_dump(mode="json") | _log(step, case, "completion", done.by)
    state.record(step, case, "completion", done.by, data)
    notifications.notify(state, step, case, "completed")


def archive(
    state: DecisionsState, step: Step, case: Case, request: Request[forms.ArchiveReceipt]
) -> None:
    """A completed decision takes no message, so none can be unfinished here."""
    given = request.body
    access.require_status(case, "an archive receipt", "completed")
    if given.thread_id != case.thread_id:
        raise Conflict(f"the receipt must name the bound thread, {case.thread_id!r}")
    if kept := case.view.archive:
        if kept.evidence != given.evidence:
            raise Conflict(
                f"{case.id} has its archive receipt, which cannot change", reason="already_done"
            )
        return
    receipt = ArchiveView(
        thread_id=given.thread_id, evidence=given.evidence, by=request.sender.name, at=step.at
    )
    state.update(step, case, archive_status="archived", archive=receipt)
    state.record(step, case, "archive", receipt.by, receipt.model_dump(mode="json"))
    notifications.notify(state, step, case, "archived")


def _response(step: Step, case: Case, by: str, given: forms.Response) -> ResponseView:
    access.require_status(case, "a response", *NEEDS_ATTENTION)
    options = [option.id for option in case.view.options]
    if given.option_id not in (None, *options):
        raise Invalid(f"{case.id} has no option {given.option_id!r}; it has {options}")
    has_output, output = given.has_output or given.fields is not None, given.output
    if has_output:
        if case.view.dispute is None:
            raise Invalid("only a dispute takes an output; give an option_id or a text")
        if given.fields is not None:
            output = case.view.dispute.output_with(given.fields)
        check_output(case.view.dispute.output_schema, output)
        case.view.dispute.compare.compared_part(output)
    return ResponseView(
        id=step.new_id(),
        option_id=given.option_id,
        text=given.text,
        has_output=has_output,
        output=output,
        asked=asked(case),
        by=by,
        at=step.at,
    )


def _take(state: DecisionsState, step: Step, case: Case, response: ResponseView) -> None:
    state.update(step, case, status="pending_review", response=response, review=None)
    state.record(step, case, "submission", response.by, response.model_dump(mode="json"))


def _accept_at_once(
    state: DecisionsState, step: Step, case: Case, by: str, given: forms.Response, *, in_bulk: bool
) -> None:
    if case.view.requires_authorization:
        raise Conflict(
            f"{case.id} requires authorization: respond, then review as a separate act",
            reason="needs_authorization",
        )
    response = _response(step, case, by, given)
    disputes.require_settling(case, response)
    _take(state, step, case, response)
    reason = "The leading answer, accepted in bulk" if in_bulk else "Accepted with its response"
    fields = {"reason": reason, "impact": "", "execution_plan": "", "in_bulk": in_bulk}
    _review(state, step, case, by, verdict="accept", **fields)


def _review(state: DecisionsState, step: Step, case: Case, by: str, **fields: Any) -> None:
    assert case.view.response
    made = ReviewView(**fields, response_id=case.view.response.id, by=by, at=step.at)
    status = "accepted" if made.verdict == "accept" else "needs_reconsideration"
    state.update(step, case, status=status, review=made)
    data = made.model_dump(mode="json")
    if status == "accepted":
        data |= _log(step, case, "review", by)
        data["outcome"] = case.view.outcome and case.view.outcome.text
        disputes.settle(step, case)
        approvals.settle(step, case)
    state.record(step, case, "review", by, data)
    notifications.notify(state, step, case, status)


def _log(step: Step, case: Case, stage: str, by: str) -> dict[str, str]:
    """Have the ledger log this step. Returns what the history needs to open its hash."""
    salt = step.new_id() + step.new_id()
    content = case.view.model_dump(
        mode="json", include={"id", "response", "review", "completion", *dict(asked(case))}
    )
    content_hash = idempotency.fingerprint([salt, content])
    made = DecisionMade(
        decision=case.id, revision=case.view.revision, step=stage, by=by, content_hash=content_hash
    )
    step.send("ledger", made)
    return {"salt": salt, "content_hash": content_hash}
