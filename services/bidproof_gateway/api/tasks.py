"""Tasks: submitting, finding, stopping, and what became of them."""

from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated

from fastapi import Header, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import Field

from bidproof.client import tracing
from bidproof.client.client import Client
from bidproof.proofs.receipts import Receipt
from bidproof.protocol import requests
from bidproof.protocol.base import Capability, Id, Name, StrictModel, Text
from bidproof.protocol.limits import MAX_PAGE_ITEMS
from bidproof.protocol.tasks import Status, Task
from bidproof.protocol.views import Involvement, TaskView
from bidproof_gateway.api.router import Parameters, Segment, api_router
from bidproof_gateway.auth import Caller

_LONGEST_WAIT_SECONDS = 60
_JSON_LINES = "application/x-ndjson"

router = api_router("tasks")

Traceparent = Annotated[str, Header(description="The span that the tasks' traces go under")]


class Batch(StrictModel):
    tasks: list[Task] = Field(min_length=1, max_length=MAX_PAGE_ITEMS)


class Filters(Parameters):
    status: Status | None = None
    capability: Capability | None = None
    submission: Id | None = None
    requester: Name | None = None
    search: Text | None = Field(None, description="The beginning of the id, or `requester/id`")
    needs: Text | None = Field(None, description="Only those that need this task")
    agent: Name | None = Field(None, description="Only settled tasks that it did or checked")
    involvement: Involvement | None = Field(None, description="With `agent`: narrows that down")


class PageQuery(Filters):
    before: int | None = Field(None, ge=0, lt=2**63, description="The last page's `next`")
    limit: int = Field(100, ge=1, le=MAX_PAGE_ITEMS)


@router.post(
    "/tasks",
    status_code=201,
    responses={200: {"model": requests.Submitted, "description": "It was already there"}},
)
async def submit_task(
    caller: Caller, task: Task, response: Response, traceparent: Traceparent = ""
) -> requests.Submitted:
    """The same id with the same content is the same task, so repeating this is safe."""
    with tracing.under(traceparent):
        (submitted,) = await caller.submit_many([task])
    if not submitted.created:
        response.status_code = 200
    return submitted


@router.post("/batches")
async def submit_tasks(
    caller: Caller, batch: Batch, traceparent: Traceparent = ""
) -> requests.SubmitReply:
    """Add tasks, which may need each other. If one is refused, none is added."""
    with tracing.under(traceparent):
        return requests.SubmitReply(tasks=await caller.submit_many(batch.tasks))


@router.get("/tasks")
async def list_tasks(caller: Caller, query: Annotated[PageQuery, Query()]) -> requests.TaskPage:
    return await caller.task_page(**query.model_dump())


@router.get("/tasks/{id}")
async def get_task(
    caller: Caller,
    id: Segment,
    wait: Annotated[float, Query(ge=0, le=_LONGEST_WAIT_SECONDS)] = 0,
) -> TaskView:
    """The task with its result: once it is final or disputed, or after `wait` seconds."""
    if wait:
        with suppress(TimeoutError):
            return await caller.wait(id, wait)
    return await caller.get(id)


@router.post("/tasks/{id}/cancel")
async def cancel_task(caller: Caller, id: Segment) -> requests.Cancellation:
    return await caller.cancel(id)


@router.post("/tasks/{id}/retry")
async def retry_task(caller: Caller, id: Segment) -> requests.Retried:
    """Do a failed, disputed or cancelled task again, as a new revision."""
    return await caller.retry(id)


@router.get("/tasks/{id}/history")
async def get_task_history(caller: Caller, id: Segment) -> requests.EventPage:
    return requests.EventPage(events=await caller.history(id))


@router.get("/tasks/{id}/receipt")
async def get_receipt(caller: Caller, id: Segment, revision: int | None = None) -> Receipt:
    """What `bidproof check` checks with no server."""
    return await caller.log.receipt(id, revision)


@router.get(
    "/results",
    response_class=StreamingResponse,
    responses={200: {"description": "A `TaskView` on each line", "content": {_JSON_LINES: {}}}},
)
async def stream_results(caller: Caller, filters: Annotated[Filters, Query()]) -> Response:
    """Every task that matches, with its input and output, newest first."""

    async def lines(page: requests.TaskPage) -> AsyncIterator[bytes]:
        while True:
            async for task in _in_full(caller, page):
                yield task.to_json() + b"\n"
            if page.next is None:
                return
            page = await caller.task_page(**filters.model_dump(), before=page.next)

    first = await caller.task_page(**filters.model_dump())  # while a refusal can still be sent
    return StreamingResponse(lines(first), media_type=_JSON_LINES)


async def _in_full(caller: Client, page: requests.TaskPage) -> AsyncIterator[TaskView]:
    names = [f"{t.requester}/{t.id}" if caller.role == "admin" else t.id for t in page.tasks]
    while names:
        reply = await caller.look_up(names)
        for name in names:
            if name in reply.tasks:
                yield reply.tasks[name]
        names = reply.left_out
