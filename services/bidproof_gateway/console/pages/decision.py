"""One decision: its options side by side, and what a person does about them."""

import asyncio
import uuid
from typing import Any

from fastapi import APIRouter, Response

from bidproof.batch.field_cells import shown_value, typed_value
from bidproof.client.client import Client
from bidproof.decisions.views import Decision
from bidproof.errors import Invalid
from bidproof.protocol.fields import with_values
from bidproof.protocol.json_values import sha256
from bidproof.protocol.pointers import parts_at
from bidproof.protocol.views import TaskView
from bidproof.sheets.json_rows import parse_json
from bidproof_gateway.console.html import redirect
from bidproof_gateway.console.session import Post, Posting, Visiting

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
    task = await client.get(asked.task) if asked.dispute and asked.task else None
    input, outputs = _in_full(asked, task)
    return await visitor.page(
        "decision",
        decision=asked,
        input=input,
        files=task.files if task else {},
        outputs=outputs,
        shown_value=shown_value,
        history=history,
        thread=thread,
        following=_after(id, waiting),
        nonce=uuid.uuid4().hex,
    )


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
    if not post.text("accept"):
        await post.client.decisions.respond(id, **fields)
        return post.tell(redirect("decision", id=id), "your response now waits for its review")
    return await _on_to_the_next(post, await post.client.decisions.respond_and_accept(id, **fields))


@router.post("/decision/review")
async def review(post: Posting, id: str) -> Response:
    names = ("verdict", "reason", "impact", "execution_plan", "response_id")
    fields: dict[str, Any] = _write(post) | {name: post.text(name) for name in names}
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
    return post.tell(onward, f"settled: {settled.title}")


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
