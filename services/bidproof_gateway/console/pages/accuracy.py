"""A batch's accuracy: its goal, the rows that a person reviews for it, and its certificate."""

import re
from typing import Any, Literal

from fastapi import APIRouter, Response

from bidproof.batch.certify.questions import Question
from bidproof.batch.certify.standing import Standing
from bidproof.certificates.records import MAX_ROWS, Goal
from bidproof.errors import Invalid, NotFound
from bidproof.protocol.json_values import canonical, sha256
from bidproof_gateway.certifying import documents
from bidproof_gateway.certifying.desk import Desk
from bidproof_gateway.certifying.desks import desk_of
from bidproof_gateway.console.form_words import BadField
from bidproof_gateway.console.html import redirect
from bidproof_gateway.console.session import Post, Posting, Visiting, Visitor
from bidproof_gateway.downloads import download

router = APIRouter()


@router.post("/batch/goal")
async def aim(post: Posting, id: str) -> Response:
    """It draws nothing, so a person sees what a goal would take before any risk is spent."""
    await set_goal(post, id, _target(post))
    return redirect("batch", id=id)


@router.get("/batch/review")
async def review(visitor: Visiting, id: str, again: bool = False) -> Response:
    desk = await desk_of(visitor.request, visitor.client, id)
    standing = await desk.look(visitor.client, is_poll=visitor.is_refresh)
    last = next(reversed(desk.answered.values()), None)
    # The tab still holds the answers to these rows, so that they can be undone.
    held = visitor.request.query_params.getlist("held")
    unanswered = (each for each in standing.questions if _key(each) not in held)
    question = last if again and last else next(unanswered, None)
    return await visitor.page(
        "review",
        name=desk.submission,
        standing=standing,
        question=question,
        row=question and _key(question),
        again=bool(again and last),
        can_go_back=bool(last or held),
        has_more=next(unanswered, None) is not None,
    )


@router.post("/batch/review")
async def answer(post: Posting, id: str) -> Response:
    desk, onward = await desk_of(post.request, post.client, id), redirect("batch/review", id=id)
    if not (question := await _asked(post, desk, post.text("row"))):
        return post.tell(onward, "that row is no longer asked about, so your answer was not used")
    is_repeat = post.text("resent") and not post.text("again") and question.id in desk.answered
    if not is_repeat:
        await desk.review(post.client, {question.id: _output(post, question)})
    return onward


@router.post("/batch/advance")
async def advance(post: Posting, id: str) -> Response:
    await (await desk_of(post.request, post.client, id)).advance(post.client)
    return redirect("batch/review", id=id)


@router.get("/batch/review/file")
async def file(visitor: Visiting, id: str, row: str, name: str) -> Response:
    desk = await desk_of(visitor.request, visitor.client, id)
    question = await _asked(visitor, desk, row)
    if not question or name not in question.files:
        raise NotFound("no row to review has such a file")
    return download(visitor.client, desk.prefix + question.id, name, question.files[name])


@router.get("/batch/certificate")
async def certificate(visitor: Visiting, id: str) -> Response:
    return await documents.certificate(visitor.client, id)


@router.get("/batch/report")
async def report(visitor: Visiting, id: str, format: Literal["html", "json"] = "html") -> Response:
    return await documents.report(visitor.client, id, format)


async def standing_of(visitor: Visitor, name: str) -> Standing:
    desk = await desk_of(visitor.request, visitor.client, name)
    return await desk.look(visitor.client, is_poll=visitor.is_refresh)


async def set_goal(post: Post, name: str, target: dict[str, Any]) -> None:
    desk = await desk_of(post.request, post.client, name)
    earlier = (await post.client.rows.certification(desk.submission).get()).goal
    risk = {"risk": earlier.risk} if earlier else {}
    await desk.aim(post.client, Goal.from_python(target | risk))


def _target(post: Post) -> dict[str, Any]:
    if post.text("kind") == "sample":
        if not 1 <= (sample := post.number("sample") or 0) <= MAX_ROWS:
            raise BadField("sample", f"a sample has from 1 to {MAX_ROWS:,} rows")
        return {"sample": sample}
    return {"accuracy": accuracy_in(post)}


def accuracy_in(post: Post) -> float:
    text = post.text("accuracy").strip()
    # 0.95 is far more likely a share than a wish for one right row in a hundred.
    if not (re.fullmatch(r"[0-9]{1,3}(\.[0-9]{1,6})?", text) and 1 < float(text) <= 100):
        raise BadField(
            "accuracy", "give the accuracy as a percentage above 1 and up to 100, such as 95"
        )
    return float(f"{text}e-2")


def _key(question: Question) -> str:
    """Stands for the row as it was shown. Its id would lead to the task, and to who said what."""
    return sha256(canonical([question.id, question.input, question.shown]))


async def _asked(visitor: Visitor, desk: Desk, key: str) -> Question | None:
    standing = await desk.look(visitor.client, is_poll=True)
    questions = [*standing.questions[:1], *reversed(desk.answered.values()), *standing.questions]
    return next((question for question in questions if _key(question) == key), None)


def _output(post: Post, question: Question) -> Any:
    if (option := post.number("option")) is not None:
        if not 1 <= option <= len(question.options):
            raise Invalid(f"this row has no answer {option}")
        return question.options[option - 1]
    if not (typed := post.text("own").strip()):
        raise Invalid("choose an answer, or type your own")
    return question.short.read(typed)
