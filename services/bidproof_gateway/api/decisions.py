"""Decisions, from the question to the archive."""

from typing import Annotated

from fastapi import Query
from pydantic import Field

from bidproof.decisions import forms, requests, views
from bidproof.decisions.definition import DecisionId, Definition, Status
from bidproof.decisions.views import Decision
from bidproof_gateway import console
from bidproof_gateway.api.router import Paged, Segment, api_router
from bidproof_gateway.auth import Caller

router = api_router("decisions")


class State(views.DecisionState):
    name: str = Field(description="The caller's")
    role: str
    frontend_entrypoint: str = Field(description="A page that runs another script is stale")


class NewDecision(Definition):
    id: DecisionId = Field("", description="Made up if left out, but then a repeat opens another")


class DecisionQuery(Paged):
    status: Status | None = None
    attention: bool = Field(False, description="Only those `open` or `needs_reconsideration`")
    task_id: str | None = None
    submission: str | None = None
    oldest_first: bool = False


@router.get("/state")
async def get_state(caller: Caller) -> State:
    """Whether a decision needs attention, and how the queue of notifications fares."""
    return State(
        **dict(await caller.decisions.state()),
        name=caller.name,
        role=caller.role,
        frontend_entrypoint=console.frontend_entrypoint(),
    )


@router.get("/decisions")
async def list_decisions(
    caller: Caller, query: Annotated[DecisionQuery, Query()]
) -> views.DecisionPage:
    return await caller.decisions.page(**query.model_dump())


@router.post("/decisions")
async def create_decision(caller: Caller, decision: NewDecision) -> Decision:
    """Creating it again, from its original definition, returns it as it now is."""
    return await caller.decisions.create(**decision.given())


@router.post("/accept-leading")
async def accept_leading(caller: Caller, chosen: requests.AcceptLeading) -> views.LeadingAccepted:
    """Settle disputes by their leading answers, which then count as no known answers."""
    return await caller.decisions.accept_leading(**chosen.given())


@router.get("/decisions/{id}")
async def get_decision(caller: Caller, id: Segment) -> Decision:
    return await caller.decisions.get(id)


@router.patch("/decisions/{id}")
async def patch_decision(caller: Caller, id: Segment, patch: forms.Patch) -> Decision:
    return await caller.decisions.patch(id, **patch.given())


@router.get("/decisions/{id}/history")
async def get_decision_history(caller: Caller, id: Segment) -> views.DecisionHistory:
    return views.DecisionHistory(entries=await caller.decisions.history(id), next=None)


@router.post("/decisions/{id}/respond")
async def respond(caller: Caller, id: Segment, response: forms.Response) -> Decision:
    """A response awaits its review, and authorizes nothing."""
    return await caller.decisions.respond(id, **response.given())


@router.post("/decisions/{id}/respond-and-accept")
async def respond_and_accept(caller: Caller, id: Segment, response: forms.Response) -> Decision:
    """Both steps or neither. Refused where the decision `requires_authorization`."""
    return await caller.decisions.respond_and_accept(id, **response.given())


@router.post("/decisions/{id}/review")
async def review_decision(caller: Caller, id: Segment, review: forms.Review) -> Decision:
    return await caller.decisions.review(id, **review.given())


@router.post("/decisions/{id}/complete")
async def complete_decision(caller: Caller, id: Segment, completion: forms.Completion) -> Decision:
    return await caller.decisions.complete(id, **completion.given())


@router.post("/decisions/{id}/archive-receipt")
async def archive_decision(caller: Caller, id: Segment, receipt: forms.ArchiveReceipt) -> Decision:
    return await caller.decisions.archive(id, **receipt.given())
