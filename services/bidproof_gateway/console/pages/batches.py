"""Upload a spreadsheet, follow it, and download the results."""

import asyncio
import re
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse
from starlette.background import BackgroundTask
from starlette.datastructures import UploadFile

from bidproof.batch.bill import limits_given
from bidproof.batch.engine import Engine
from bidproof.batch.ledger_results import write_results
from bidproof.errors import Invalid
from bidproof.sheets.rows import Hints
from bidproof.sheets.scratch import writing_scratch_files
from bidproof_gateway.console import spreadsheets
from bidproof_gateway.console.html import redirect
from bidproof_gateway.console.pages.accuracy import standing_of
from bidproof_gateway.console.session import Post, Posting, Visiting

router = APIRouter()

_CHECKS: dict[str, tuple[str, dict[str, Any]]] = {
    "recompute": ("Two other agents repeat it", {}),
    "confidence": ("As many as 99% confidence needs", {"confidence": 0.99}),
    "review": ("Two other agents review it", {"method": "review"}),
    "none": ("Not at all", {"method": "none"}),
}
_SHOWN_ROWS = 10


@router.get("/batches")
async def batches(visitor: Visiting) -> Response:
    agents = await visitor.client.agents()
    return await visitor.page(
        "batches",
        batches=[batch async for batch in visitor.client.submissions()],
        capabilities=sorted({name for agent in agents for name in agent.capabilities}),
        checks={name: label for name, (label, _) in _CHECKS.items()},
        max_rows=spreadsheets.MAX_ROWS,
    )


@router.post("/batches")
async def upload(post: Posting) -> Response:
    file, check = post.form.get("file"), post.text("check") or "recompute"
    if not isinstance(file, UploadFile) or not file.filename:
        raise Invalid("choose a file")
    if check not in _CHECKS:
        raise Invalid(f"a check is one of {', '.join(_CHECKS)}")
    terms = {"capability": post.text("capability").strip(), "verify": _CHECKS[check][1] or None}
    given, hints, budget = Path(file.filename), _hints(post), post.number("budget")
    limits = {} if budget is None else {"budget": budget}
    with TemporaryDirectory() as folder:
        path = Path(folder, "upload" + re.sub(r"[^.\w]", "", given.suffix)[:10])
        with writing_scratch_files(), path.open("wb") as copy:
            await asyncio.to_thread(shutil.copyfileobj, file.file, copy)
        notes, options = spreadsheets.Notes(), terms | {"limits": limits}
        reading = (path, given.stem, hints, options, notes)
        with await asyncio.to_thread(spreadsheets.read_upload, *reading) as rows:
            engine = Engine(post.client, rows, notes)
            await engine.prepare()
            await engine.send()
    return post.tell(redirect("batch", id=rows.submission), *notes.lines)


@router.get("/batch")
async def batch(visitor: Visiting, id: str) -> Response:
    client = visitor.client
    view, progress, latest = await asyncio.gather(
        client.submission(id).get(),
        client.progress(id),
        client.task_page(submission=id, requester=client.name, limit=_SHOWN_ROWS),
    )
    if view.requester != client.name:  # an admin may review it, but not steer it
        return redirect("batch/review", id=id)
    found = await client.look_up([task.id for task in latest.tasks])
    rows = [found.tasks[task.id] for task in reversed(latest.tasks) if task.id in found.tasks]
    standing = await standing_of(visitor, id)
    return await visitor.page(
        "batch", batch=view, waiting=progress.waiting, rows=rows, standing=standing
    )


@router.post("/batch")
async def steer(post: Posting, id: str) -> Response:
    submission = post.client.submission(id)
    match post.text("action"):
        case "pause":
            await submission.pause()
        case "resume":
            await submission.resume()
        case "retry":
            await submission.retry()
        case "budget":
            await submission.limit(budget=post.number("budget"))
        case "max_spend":
            limits: dict[str, Any] = limits_given({"max_spend": post.text("max_spend") or "none"})
            await submission.limit(**limits)
        case _:
            raise Invalid("the action is pause, resume, retry, budget or max_spend")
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


def _hints(post: Post) -> Hints:
    separator = post.text("separator").replace("tab", "\t")
    if len(separator) > 1 or separator in ('"', "\r", "\n"):
        raise Invalid("the separator is one character, or the word tab")
    return Hints(
        encoding=post.text("encoding").strip() or None,
        separator=separator or None,
        header_line=post.number("header_line"),
        sheet=post.text("sheet") or None,
        quotes=post.text("quotes") or None,
    )
