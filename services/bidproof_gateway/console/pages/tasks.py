"""The list of tasks, and the page of one."""

import asyncio
from typing import Any, NamedTuple, get_args

from fastapi import APIRouter, Response

from bidproof.client.client import Client
from bidproof.errors import Conflict, NotFound, TooLarge
from bidproof.proofs.receipts import check_receipt
from bidproof.protocol.limits import MAX_PAGE_ITEMS
from bidproof.protocol.tasks import Status
from bidproof.protocol.views import TaskSummary, TaskView
from bidproof.wording.agents import INVOLVEMENTS
from bidproof.wording.receipts import findings, verdict
from bidproof.wording.tasks import cautions
from bidproof_gateway.console.html import redirect
from bidproof_gateway.console.session import Posting, Visiting, Visitor
from bidproof_gateway.downloads import download, files_of

router = APIRouter()

_PAGE_TASKS = 50
_SHOWN_NEIGHBOURS = 12
_SHOWN_CHILDREN = 50


class _ReceiptCard(NamedTuple):
    verdict: str
    tone: str
    findings: list[str]
    exists: bool = True


@router.get("/tasks")
async def tasks(
    visitor: Visiting,
    search: str = "",
    status: str = "",
    capability: str = "",
    submission: str = "",
    requester: str = "",
    needs: str = "",
    agent: str = "",
    involvement: str = "",
    before: int | None = None,
) -> Response:
    filters = {
        "search": search.strip(),
        "status": status,
        "capability": capability.strip(),
        "submission": submission,
        "requester": requester,
        "needs": needs,
        "agent": agent.strip(),
        "involvement": agent.strip() and involvement,  # emptying the agent's field drops both
    }
    given: dict[str, Any] = {name: value for name, value in filters.items() if value}
    page = await visitor.client.task_page(**given, before=before, limit=_PAGE_TASKS)
    return await visitor.page(
        "tasks",
        page=page,
        filters=given,
        before=before,
        statuses=get_args(Status),
        involvements=INVOLVEMENTS,
    )


@router.get("/task")
async def task(visitor: Visiting, id: str, whole: bool = False) -> Response:
    """With `whole` nothing is cut short, and so the page does not refresh itself."""
    client = visitor.client
    view, events = await asyncio.gather(client.get(id), client.history(id))
    children = sorted(enumerate(view.children), key=lambda each: each[1].status == "accepted")
    has_receipt = visitor.submits and view.status == "accepted" and not view.pruned
    return await visitor.page(
        "task",
        id=id,
        whole=whole,
        task=view,
        events=events,
        children=children if whole else children[:_SHOWN_CHILDREN],
        near=await _neighbours(visitor, view, whole=whole),
        receipt=await _receipt_card(client, id, view) if has_receipt else None,
    )


async def _neighbours(visitor: Visitor, task: TaskView, *, whole: bool) -> dict[str, TaskSummary]:
    """By id, those that the visitor may see."""
    needs = task.needs if whole else task.needs[:_SHOWN_NEIGHBOURS]
    ids = [*needs, *task.dependants[:_SHOWN_NEIGHBOURS], *filter(None, [task.parent])]
    names = [visitor.name_of(task.requester, id) for id in ids]
    found = {}
    while names:
        reply = await visitor.client.look_up(names[:MAX_PAGE_ITEMS])
        for each in reply.tasks.values():  # without their payloads, which may be large
            found[each.id] = TaskSummary.model_validate(dict(each))
        names = reply.left_out + names[MAX_PAGE_ITEMS:]
    return found


async def _receipt_card(client: Client, id: str, task: TaskView) -> _ReceiptCard:
    try:
        receipt = await client.log.receipt(id, task.revision)
    except (NotFound, Conflict, TooLarge) as error:
        return _ReceiptCard("not checked", "warn", [str(error)], exists=False)
    checked = await asyncio.to_thread(check_receipt, receipt, await client.log.key())
    has_doubts = checked.not_recomputed or cautions(task)
    tone = "bad" if not checked.ok else "plain" if has_doubts else "good"
    return _ReceiptCard(verdict(checked), tone, list(findings(checked)))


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
