"""The list of tasks, and the page of one."""

import asyncio
from typing import Any, get_args

from fastapi import APIRouter, Response

from bidproof.errors import NotFound
from bidproof.proofs.receipts import check_receipt
from bidproof.protocol.tasks import Status
from bidproof_gateway.console.html import redirect
from bidproof_gateway.console.session import Posting, Visiting
from bidproof_gateway.downloads import download, files_of

router = APIRouter()

_PAGE_TASKS = 50
_SHOWN_NEIGHBOURS = 12
_SHOWN_CHILDREN = 50


@router.get("/tasks")
async def tasks(
    visitor: Visiting,
    search: str = "",
    status: str = "",
    capability: str = "",
    submission: str = "",
    before: int | None = None,
) -> Response:
    filters = {
        "search": search.strip(),
        "status": status,
        "capability": capability.strip(),
        "submission": submission,
    }
    given: dict[str, Any] = {name: value for name, value in filters.items() if value}
    page = await visitor.client.task_page(**given, before=before, limit=_PAGE_TASKS)
    return await visitor.page(
        "tasks", page=page, filters=given, before=before, statuses=get_args(Status)
    )


@router.get("/task")
async def task(visitor: Visiting, id: str) -> Response:
    client = visitor.client
    view, events = await asyncio.gather(client.get(id), client.history(id))
    near = [*view.needs[:_SHOWN_NEIGHBOURS], *view.dependants[:_SHOWN_NEIGHBOURS]]
    near += filter(None, [view.parent])
    found = await client.look_up([visitor.name_of(view.requester, each) for each in near])
    checked = None
    if visitor.submits and view.status == "accepted":
        try:
            receipt, key = await client.log.receipt(id), await client.log.key()
            checked = await asyncio.to_thread(check_receipt, receipt, key)
        except NotFound:
            pass  # it was corrected a moment ago
    return await visitor.page(
        "task",
        id=id,
        task=view,
        events=events,
        most_children=_SHOWN_CHILDREN,
        statuses={each.id: each.status for each in found.tasks.values()},
        most=_SHOWN_NEIGHBOURS,
        checked=checked,
    )


@router.get("/task/file")
async def file(visitor: Visiting, id: str, name: str, sha256: str) -> Response:
    for known, found in files_of(await visitor.client.get(id)):
        if (known, found.sha256) == (name, sha256):
            return download(visitor.client, id, name, found)
    raise NotFound(f"the task {id!r} has no such file, or has begun anew since")


@router.get("/task/receipt")
async def receipt(visitor: Visiting, id: str) -> Response:
    body = (await visitor.client.log.receipt(id)).to_json()
    headers = {"Content-Disposition": 'attachment; filename="receipt.json"'}
    return Response(body, media_type="application/json", headers=headers)


@router.post("/task/cancel")
async def cancel(post: Posting, id: str) -> Response:
    await post.client.cancel(id)
    return redirect("task", id=id)


@router.post("/task/retry")
async def retry(post: Posting, id: str) -> Response:
    await post.client.retry(id)
    return redirect("task", id=id)
