"""The events of tasks, as server-sent events that resume where they broke off."""

from collections.abc import AsyncGenerator, AsyncIterable
from contextlib import aclosing
from typing import Annotated

from fastapi import Depends, Header, Query
from fastapi.sse import EventSourceResponse, ServerSentEvent

from bidproof.client.client import Client
from bidproof.errors import BidproofError
from bidproof.protocol.replies import Refusal
from bidproof.protocol.views import Event
from bidproof_gateway.api.router import api_router
from bidproof_gateway.auth import Caller

router = api_router("events")


async def _cursor(
    caller: Caller,
    after: Annotated[int, Query(ge=0, description="An event's `cursor`")] = 0,
    last_event_id: Annotated[int | None, Header(ge=0, description="Replaces `after`")] = None,
) -> int:
    cursor = after if last_event_id is None else last_event_id
    await caller.event_page(after=cursor)  # while a refusal can still have its status
    return cursor


@router.get("/events", response_class=EventSourceResponse)
async def stream_events(
    caller: Caller,
    cursor: Annotated[int, Depends(_cursor)],
    follow: Annotated[bool, Query(description="If false, end at the newest event")] = True,
) -> AsyncIterable[ServerSentEvent]:
    """Each event once and in order. Its `id` is its cursor, and its data an `Event`."""
    try:
        async with aclosing(caller.events(cursor) if follow else _past(caller, cursor)) as events:
            async for event in events:
                yield ServerSentEvent(id=str(event.cursor), raw_data=event.to_json().decode())
    except BidproofError as error:  # the token has expired or was revoked
        yield ServerSentEvent(event="error", raw_data=Refusal.of(error).to_json().decode())


async def _past(caller: Client, cursor: int) -> AsyncGenerator[Event]:
    while page := await caller.event_page(after=cursor):
        for event in page:
            yield event
        cursor = page[-1].cursor
