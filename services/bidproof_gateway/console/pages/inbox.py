"""The list of decisions, and settling many at once."""

import asyncio
from typing import Any

from fastapi import APIRouter, Response

from bidproof.common.text import counted
from bidproof.errors import Invalid
from bidproof_gateway.console.html import redirect
from bidproof_gateway.console.session import Posting, Visiting

router = APIRouter()

_PAGE_DECISIONS = 50
_VIEWS: dict[str, tuple[str, dict[str, Any]]] = {
    "": ("To decide", {"attention": True, "oldest_first": True}),
    "review": ("To review", {"status": "pending_review", "oldest_first": True}),
    "all": ("All", {}),
}


@router.get("/decisions")
async def inbox(visitor: Visiting, view: str = "", cursor: int | None = None) -> Response:
    if view not in _VIEWS:
        raise Invalid("the view is review, all or left out")
    decisions = visitor.client.decisions
    page = await decisions.page(**_VIEWS[view][1], cursor=cursor, limit=_PAGE_DECISIONS)
    return await visitor.page(
        "inbox",
        views={name: label for name, (label, _) in _VIEWS.items()},
        view=view,
        # Whole, since nobody should accept an answer that the list does not show.
        decisions=await asyncio.gather(*(decisions.get(each.id) for each in page.decisions)),
        next=page.next,
    )


@router.get("/decisions/of-task")
async def of_task(visitor: Visiting, id: str) -> Response:
    found = (await visitor.client.decisions.page(task_id=id, limit=1)).decisions
    return redirect("decision", id=found[0].id) if found else redirect("decisions")


@router.post("/decisions/accept-leading")
async def accept_leading(post: Posting) -> Response:
    ticked = [str(value).partition(" ") for value in post.form.getlist("decision")]
    if not ticked or not all(
        revision.isdecimal() and len(revision) < 10 for revision, _, _ in ticked
    ):
        raise Invalid("tick the decisions to accept first")
    revisions = {id: int(revision) for revision, _, id in ticked}
    outcome = await post.client.decisions.accept_leading(revisions)
    notes = [f"accepted the leading answer of {counted(len(outcome.accepted), 'dispute')}"]
    if refused := list(outcome.refused.values()):
        notes.append(f"{len(refused):,} could not be accepted. The first: {refused[0].message}")
    return post.tell(redirect("decisions"), *notes)
