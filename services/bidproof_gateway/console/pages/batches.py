"""The list of batches, and a batch's page: follow it, steer it, and download the results."""

import asyncio
import re
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse
from starlette.background import BackgroundTask

from bidproof.batch.bill import limits_given
from bidproof.batch.ledger_results import write_results
from bidproof.errors import Forbidden, Invalid
from bidproof_gateway.console import spreadsheets
from bidproof_gateway.console.form_words import BadField
from bidproof_gateway.console.html import redirect
from bidproof_gateway.console.pages.accuracy import standing_of
from bidproof_gateway.console.pages.upload import CHECKS, budget_in, on_offer
from bidproof_gateway.console.session import Post, Posting, Visiting

router = APIRouter()

_SHOWN_ROWS = 10


@router.get("/batches")
async def batches(visitor: Visiting) -> Response:
    views = [batch async for batch in visitor.client.submissions(everyone=True)]
    views.sort(key=lambda view: view.created_at.timestamp() if view.created_at else 0, reverse=True)
    return await visitor.page(
        "batches",
        batches=views,
        capabilities=await on_offer(visitor.client),
        checks={name: label for name, (label, _) in CHECKS.items()},
        max_rows=spreadsheets.MAX_ROWS,
    )


@router.get("/batch")
async def batch(visitor: Visiting, id: str) -> Response:
    client = visitor.client
    view = await client.submission(id).get()
    progress, latest, standing = await asyncio.gather(
        client.progress(view.name, requester=view.requester),
        client.task_page(submission=view.name, requester=view.requester, limit=_SHOWN_ROWS),
        standing_of(visitor, id),
    )
    names = [visitor.name_of(task.requester, task.id) for task in reversed(latest.tasks)]
    found = await client.look_up(names)
    return await visitor.page(
        "batch",
        batch=view,
        name=visitor.name_of(view.requester, view.name),
        is_own=view.requester == client.name,
        waiting=[reason for reason in progress.waiting if reason.text != view.state_reason],
        rows={name: found.tasks[name] for name in names if name in found.tasks},
        standing=standing,
    )


@router.post("/batch")
async def steer(post: Posting, id: str) -> Response:
    view = await post.client.submission(id).get()
    if view.requester != post.client.name:
        raise Forbidden(f"only {view.requester}, who pays for this batch, can steer it")
    submission = post.client.submission(view.name)
    match post.text("action"):
        case "pause":
            await submission.pause()
        case "resume":
            await submission.resume()
        case "cancel":
            await submission.cancel()
        case "retry":
            await submission.retry()
        case "restart":
            await submission.retry(["cancelled"])
        case "budget":
            await submission.limit(budget=budget_in(post))
        case "max_spend":
            await submission.limit(**_money_limit(post))
        case _:
            raise Invalid("a batch has no such action")
    return redirect("batch", id=id)


@router.get("/batch/results")
async def results(visitor: Visiting, id: str, format: Literal["csv", "jsonl"] = "csv") -> Response:
    await visitor.client.submission(id).get()  # an unknown name is not an empty batch
    folder = TemporaryDirectory()
    path = Path(folder.name, f"results.{format}")
    await write_results(visitor.client, id, str(path))
    name = re.sub(r"\W+", "-", id)
    return FileResponse(
        path, filename=f"{name}-{path.name}", background=BackgroundTask(folder.cleanup)
    )


def _money_limit(post: Post) -> dict[str, Any]:
    try:
        return limits_given({"max_spend": post.text("max_spend") or "none"})
    except Invalid:
        raise BadField("max_spend", "give the money as a plain amount, such as 2.50") from None
