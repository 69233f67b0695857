"""One decision: its options side by side, and what a person does about them."""

import asyncio
import shlex
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from fastapi import APIRouter, Response

from bidproof.batch.field_cells import shown_value, typed_value
from bidproof.client.client import Client
from bidproof.decisions.views import Decision
from bidproof.errors import Conflict, Invalid, NotFound
from bidproof.protocol.fields import with_values
from bidproof.protocol.json_values import sha256
from bidproof.protocol.pointers import parts_at
from bidproof.protocol.views import TaskView
from bidproof.sheets.json_rows import parse_json
from bidproof.wording import decisions as words
from bidproof_gateway.console.html import redirect
from bidproof_gateway.console.pictures import picture_type, pictures_among
from bidproof_gateway.console.session import Post, Posting, Visiting
from bidproof_gateway.downloads import download

router = APIRouter()

_LOOK_AHEAD = 200


@router.get("/decision")
async def decision(visitor: Visiting, id: str) -> Response:
    client = visitor.client
    asked, history, thread, waiting = await asyncio.gather(
        client.decisions.get(id),
        client.decisions.history(id),
        client.decisions.consultation(id),
        _waiting(client),
    )
    # The tab still holds a choice for these, so that it can be undone.
    held = visitor.request.query_params.getlist("held")
    # A refresh uses only the live parts, and those need nothing of the task.
    task = None if visitor.is_refresh else await _task_of(client, asked)
    input, outputs = _in_full(asked, task)
    files = task.files if task else {}
    return await visitor.page(
        "decision",
        decision=asked,
        input=input,
        files=files,
        pictures=await pictures_among(client, asked.task or "", files),
        outputs=outputs,
        earlier=await _earlier(client, asked) if task else None,
        shown_value=shown_value,
        history=history,
        thread=thread,
        following=_after(id, [each for each in waiting if each not in held]),
        nonce=uuid.uuid4().hex,
        words=words,
        bind_command=shlex.join(["bidproof", "decision", "bind", id, "AGENT"]),
    )


@router.get("/decision/picture")
async def picture(visitor: Visiting, task: str, name: str, sha256: str) -> Response:
    file = (await visitor.client.get(task)).files.get(name)
    type = file and file.sha256 == sha256 and await picture_type(visitor.client, task, file)
    if not (file and type):
        raise NotFound(f"the task {task!r} has no such PNG, JPEG, GIF or WebP file")
    response = download(visitor.client, task, name, file)
    response.headers.update({"Content-Type": type, "Content-Disposition": "inline"})
    return response


@router.post("/decision/respond")
async def respond(post: Posting, id: str) -> Response:
    fields: dict[str, Any] = _write(post) | {"text": post.text("text")}
    if option := post.text("option"):
        fields["option_id"] = option
    elif post.text("by_field"):
        fields["output"] = _with_chosen_values(post, await post.client.decisions.get(id))
    elif post.text("typed"):
        try:
            fields["output"] = parse_json(post.text("output"))
        except Invalid as error:
            raise Invalid(f"the output must be JSON, with text in double quotes: {error}") from None
    async with _unless_overtaken(post, id):
        if not post.text("accept"):
            await post.client.decisions.respond(id, **fields)
            return post.tell(redirect("decision", id=id), "your response now waits for its review")
        settled = await post.client.decisions.respond_and_accept(id, **fields)
    return await _on_to_the_next(post, settled)


@router.post("/decision/review")
async def review(post: Posting, id: str) -> Response:
    names = ("verdict", "reason", "impact", "execution_plan", "response_id")
    fields: dict[str, Any] = _write(post) | {name: post.text(name) for name in names}
    async with _unless_overtaken(post, id):
        await post.client.decisions.review(id, **fields)
    return redirect("decision", id=id)


@router.post("/decision/consult")
async def consult(post: Posting, id: str) -> Response:
    await post.client.decisions.consult(id, post.text("text"), client_key=_key(post))
    return redirect("decision", id=id)


@router.post("/decision/facts")
async def answer_facts(post: Posting, id: str) -> Response:
    evidence = [line for line in post.text("evidence").splitlines() if line.strip()]
    await post.client.decisions.answer_facts(id, post.text("fact"), post.text("answer"), evidence)
    return redirect("decision", id=id)


@router.post("/decision/resolve")
async def resolve_message(post: Posting, id: str) -> Response:
    await post.client.decisions.resolve_message(id, post.text("message"), post.text("resolution"))
    return redirect("decision", id=id)


@asynccontextmanager
async def _unless_overtaken(post: Post, id: str) -> AsyncIterator[None]:
    """Tell whoever loses a race who won it, and with what."""
    try:
        yield
    except Conflict as error:
        if error.reason == "wrong_status":
            latest = words.latest_act(await post.client.decisions.get(id))
            message = f"this decision has moved on: {latest}. What you typed is kept"
            raise Conflict(message, reason="wrong_status") if latest else error from None
        raise


async def _task_of(client: Client, asked: Decision) -> TaskView | None:
    with suppress(NotFound):
        if asked.dispute and asked.task:
            return await client.get(asked.task)
    return None


async def _earlier(client: Client, asked: Decision) -> Decision | None:
    """The dispute of the same task before this one."""
    if asked.dispute and asked.task:
        async for each in client.decisions.all(task_id=asked.task):
            if each.is_dispute and each.id != asked.id and each.created_at <= asked.created_at:
                return await client.decisions.get(each.id)
    return None


async def _waiting(client: Client) -> list[str]:
    page = await client.decisions.page(attention=True, oldest_first=True, limit=_LOOK_AHEAD)
    return [each.id for each in page.decisions]


def _after(id: str, waiting: list[str]) -> str | None:
    """The next in the inbox. Those that were skipped come round again at the end."""
    place = waiting.index(id) if id in waiting else -1
    return next((other for other in waiting[place + 1 :] + waiting if other != id), None)


async def _on_to_the_next(post: Post, settled: Decision) -> Response:
    waiting = await _waiting(post.client)
    following = post.text("following")
    if following not in waiting:  # someone else has settled it meanwhile
        following = _after(settled.id, waiting) or ""
    onward = redirect("decision", id=following) if following else redirect("decisions")
    return post.tell(onward, f"settled “{settled.title}”: {words.latest_act(settled)}")


def _in_full(asked: Decision, task: TaskView | None) -> tuple[Any, list[Any]]:
    """A dispute's input and outputs. It leaves out the large ones, which the task has."""
    if not (dispute := asked.dispute):
        return None, []
    input, results = dispute.input, dispute.results
    outputs = [result.output for result in results]
    if pointers := [each.pointer for each in dispute.fields]:
        outputs = [parts_at(output, pointers) for output in outputs]
    if task and (dispute.input_omitted or any(each.output_omitted for each in results)):
        input = task.input
        is_current = task.revision == dispute.task_revision
        latest = {answer.agent: answer.output for answer in task.answers if is_current}
        for place, result in enumerate(results):
            if result.output_omitted:
                outputs[place] = latest.get(result.agents[0], "(too large to keep here)")
    return input, outputs


def _with_chosen_values(post: Post, asked: Decision) -> Any:
    if not (asked.dispute and asked.dispute.fields):
        raise Invalid("this decision is not about fields")
    values = []
    for place, field in enumerate(asked.dispute.fields):
        choices = {str(number): given for number, given in enumerate(field.values)}
        chosen, own = choices.get(post.text(f"value {place}")), post.text(f"own {place}").strip()
        if own:
            chosen = typed_value(field, own)
        if chosen is None:
            raise Invalid(f"choose or type a value for {field.pointer}")
        values.append(chosen)
    return with_values(asked.dispute.draft, asked.dispute.fields, values)


def _write(post: Post) -> dict[str, Any]:
    return {"expected_revision": post.number("revision"), "idempotency_key": _key(post)}


def _key(post: Post) -> str:
    """The same form sent twice is one write. Its nonce sets it apart from other pages'."""
    fields = [each for each in post.form.multi_items() if each[0] not in ("csrf", "resent")]
    return sha256(ascii(fields).encode())
