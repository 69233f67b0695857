"""A spreadsheet from its upload to its start: how it was read, what it would cost, and a trial."""

import asyncio
from collections import Counter
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Response
from starlette.datastructures import UploadFile

from bidproof.batch.batch import Batch
from bidproof.batch.bill import projection
from bidproof.batch.engine import Engine
from bidproof.batch.preview import preview_of
from bidproof.certificates.records import Goal
from bidproof.client.client import Client
from bidproof.errors import Forbidden, Invalid
from bidproof.protocol.batch_state import is_under_way
from bidproof.sheets.rows import Hints
from bidproof_gateway.console import spreadsheets
from bidproof_gateway.console.form_words import BadField, bad_file, in_form_words
from bidproof_gateway.console.html import redirect
from bidproof_gateway.console.pages.accuracy import accuracy_in, set_goal
from bidproof_gateway.console.session import Post, Posting, Visiting, Visitor
from bidproof_gateway.console.uploads import Upload, Uploads

router = APIRouter()

CHECKS: dict[str, tuple[str, dict[str, Any]]] = {
    "recompute": ("Two other agents repeat it", {}),
    "confidence": ("As many as 99% confidence needs", {"confidence": 0.99}),
    "review": ("Two other agents review it", {"method": "review"}),
    "none": ("Not at all", {"method": "none"}),
}
TRIAL_ROWS = 5
_MAX_BUDGET = 10**15


@router.post("/batches")
async def receive(post: Posting) -> Response:
    if not post.submits:
        raise Forbidden("only a requester or an admin can upload a file")
    file, check = post.form.get("file"), post.text("check") or "recompute"
    if not isinstance(file, UploadFile) or not file.filename:
        raise BadField("file", "choose a file")
    if check not in CHECKS:
        raise BadField("check", "choose how each result is checked")
    if (capability := post.text("capability")) not in await on_offer(post.client):
        raise BadField("capability", "choose a capability that an agent offers now")
    options = {
        "capability": capability,
        "verify": CHECKS[check][1] or None,
        "limits": _limits(post),
    }
    goal = Goal(accuracy=accuracy_in(post)) if post.text("accuracy").strip() else None
    name, uploads = Path(file.filename).name[-200:], _uploads(post)
    upload = Upload(post.client.name, name, file.size or 0, _hints(post), options, check, goal)
    try:
        await uploads.keep(upload, file.file)
        await _look_at(post.client, upload)
    except BaseException:
        uploads.drop(upload)
        raise
    return redirect("upload", id=upload.id)


@router.get("/upload")
async def preview(visitor: Visiting, id: str) -> Response:
    client = visitor.client
    upload = _uploads(visitor).get(client.name, id)
    if upload.started:
        return redirect("batch", id=upload.started)
    assert upload.preview
    trial: dict[str, Any] = {"tried": [], "waiting": [], "projected": []}
    if upload.trial_ids:
        name = upload.preview.submission
        view, progress, found = await asyncio.gather(
            client.submission(name).get(),
            client.progress(name, requester=client.name),
            client.look_up(upload.trial_ids),
        )
        trial["tried"] = [found.tasks[id] for id in upload.trial_ids if id in found.tasks]
        trial["waiting"] = progress.waiting
        if not is_under_way(view.counts):
            lines = projection(view, view.tried + upload.preview.to_do, by_agent=False)
            trial["projected"] = list(map(in_form_words, lines))
    return await visitor.page(
        "upload",
        upload=upload,
        preview=upload.preview,
        check=CHECKS[upload.check][0],
        trial_rows=TRIAL_ROWS,
        **trial,
    )


@router.post("/upload")
async def act(post: Posting, id: str) -> Response:
    uploads = _uploads(post)
    async with uploads.get(post.client.name, id).lock:
        upload = uploads.get(post.client.name, id)  # it may have gone meanwhile
        if upload.started:
            return redirect("batch", id=upload.started)
        match post.text("action"):
            case "trial":
                await _try_first_rows(post.client, upload)
                return redirect("upload", id=id)
            case "budget":
                upload.options["limits"] = _limits(post)
                await _look_at(post.client, upload)
                return redirect("upload", id=id)
            case "start":
                return await _start(post, upload)
            case "discard":
                uploads.drop(upload)
                return redirect("batches")
            case _:
                raise Invalid("the action is trial, budget, start or discard")


async def on_offer(client: Client) -> dict[str, int]:
    """By capability, how many agents are online to do it."""
    names = sorted(
        name
        for agent in await client.agents()
        for name, offer in agent.capabilities.items()
        if agent.online and offer.offered
    )
    return Counter(names)


def budget_in(post: Post) -> int | None:
    budget = post.number("budget")
    if budget is not None and budget > _MAX_BUDGET:
        raise BadField("budget", f"the budget is at most {_MAX_BUDGET:,} credits")
    return budget


def _limits(post: Post) -> dict[str, int]:
    """An empty field leaves a batch's earlier budget as it is."""
    budget = budget_in(post)
    return {} if budget is None else {"budget": budget}


async def _look_at(client: Client, upload: Upload) -> None:
    notes = spreadsheets.Notes()
    with await _read(upload, notes) as rows:
        try:
            upload.preview = await preview_of(client, rows)
        except Invalid as error:
            raise bad_file(str(error)) from None
    upload.notes = notes.lines


async def _try_first_rows(client: Client, upload: Upload) -> None:
    assert upload.preview
    notes = spreadsheets.Notes()
    with await _read(upload, notes, trial_rows=TRIAL_ROWS) as rows:
        engine = Engine(client, rows, notes)
        # Its few rows alone could be taken for another file's.
        await engine.prepare(within=upload.preview.submission)
        await engine.send()
        upload.trial_ids = list(rows.spool.ids())
    await _look_at(client, upload)


async def _start(post: Post, upload: Upload) -> Response:
    """If this is cut off the file stays, and starting again sends only the rest."""
    assert upload.preview
    with await _read(upload, spreadsheets.Notes()) as rows:
        notes = spreadsheets.Notes()
        engine = Engine(post.client, rows, notes)
        await engine.prepare(within=upload.preview.submission)
        if upload.goal:
            await set_goal(post, rows.submission, {"accuracy": upload.goal.accuracy})
        await engine.send()
    upload.started = rows.submission
    upload.erase()
    return post.tell(redirect("batch", id=rows.submission), *notes.lines)


async def _read(upload: Upload, notes: spreadsheets.Notes, trial_rows: int | None = None) -> Batch:
    accuracy = upload.goal.accuracy if upload.goal and not trial_rows else None
    options = upload.options | {"limit": trial_rows, "accuracy": accuracy}
    reading = (upload.path, Path(upload.filename).stem, upload.hints, options, notes)
    return await asyncio.to_thread(spreadsheets.read_upload, *reading)


def _uploads(visitor: Visitor) -> Uploads:
    uploads: Uploads = visitor.request.app.state.uploads
    return uploads


def _hints(post: Post) -> Hints:
    separator = post.text("separator").replace("tab", "\t")
    if len(separator) > 1 or separator in ('"', "\r", "\n"):
        raise BadField("separator", "the separator is one character, or the word tab")
    if post.text("format") not in ("", "json", "jsonl"):
        raise BadField("format", "choose a format from the list")
    if (header_line := post.number("header_line")) == 0:
        raise BadField("header_line", "the first line is 1")
    return Hints(
        format=post.text("format") or None,
        encoding=post.text("encoding").strip() or None,
        separator=separator or None,
        header_line=header_line,
        sheet=post.text("sheet") or None,
        quotes=post.text("quotes") or None,
    )
