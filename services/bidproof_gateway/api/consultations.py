"""A decision's consultant: the binding, the messages, the facts and the credential."""

from typing import Annotated

from fastapi import Query
from pydantic import Field

from bidproof.decisions import forms, views
from bidproof.protocol.base import Message
from bidproof_gateway.api.router import Paged, Segment, api_router
from bidproof_gateway.auth import Caller

router = api_router("consultations")


class Credential(Message):
    token: str = Field(description="Shown this once")


class FactList(Message):
    facts: list[views.Fact]


@router.post("/decisions/{id}/bind")
async def bind(caller: Caller, id: Segment, binding: forms.Binding) -> views.Decision:
    """Give the decision its consultant and thread, once and for good."""
    return await caller.decisions.bind(id, **binding.given())


@router.get("/bindings")
async def list_bindings(caller: Caller, query: Annotated[Paged, Query()]) -> views.BindingPage:
    return await caller.decisions.bindings(**query.model_dump())


@router.get("/decisions/{id}/consultation")
async def get_consultation(caller: Caller, id: Segment) -> views.Thread:
    return await caller.decisions.consultation(id)


@router.post("/decisions/{id}/consultation")
async def consult(caller: Caller, id: Segment, question: forms.Question) -> views.ThreadMessage:
    """Queue a message for the consultant. Its reply appears in the consultation."""
    return await caller.decisions.consult(id, **question.given())


@router.post("/decisions/{id}/consultation/resolve")
async def resolve_message(
    caller: Caller, id: Segment, resolution: forms.Resolution
) -> views.ThreadMessage:
    return await caller.decisions.resolve_message(id, **resolution.given())


@router.post("/decisions/{id}/consultation-credential")
async def issue_credential(
    caller: Caller, id: Segment, lifetime: forms.Lifetime | None = None
) -> Credential:
    """A bearer token for the consultant, good for this decision alone. It ends the last one."""
    seconds = (lifetime or forms.Lifetime()).seconds
    return Credential(token=await caller.decisions.credential(id, seconds=seconds))


@router.get("/decisions/{id}/facts")
async def list_facts(caller: Caller, id: Segment) -> FactList:
    return FactList(facts=(await caller.decisions.consultation(id)).facts)


@router.post("/decisions/{id}/facts")
async def request_facts(caller: Caller, id: Segment, request: forms.FactRequest) -> views.Fact:
    """As the consultant, ask the people for something."""
    return await caller.decisions.request_facts(id, **request.given())


@router.post("/decisions/{id}/facts/answer")
async def answer_facts(caller: Caller, id: Segment, answer: forms.FactAnswer) -> views.Fact:
    return await caller.decisions.answer_facts(id, **answer.given())
