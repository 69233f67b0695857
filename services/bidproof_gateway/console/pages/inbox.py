"""The list of decisions, and settling many at once."""

import asyncio
from typing import Any, NamedTuple

from fastapi import APIRouter, Response

from bidproof.batch.field_cells import shown_value
from bidproof.common.text import counted, json_line, shortened
from bidproof.decisions.definition import NEEDS_ATTENTION
from bidproof.decisions.views import Dispute
from bidproof.errors import Invalid
from bidproof.wording.decisions import REJECTED_BY_ALL, latest_act
from bidproof_gateway.console.html import redirect
from bidproof_gateway.console.session import Posting, Visiting

router = APIRouter()

_PAGE_DECISIONS = 50
# A longer answer is not shown whole in the list, so it cannot be ticked there.
_MOST_SHOWN_CHARS = 600
_VIEWS: dict[str, tuple[str, dict[str, Any]]] = {
    "": ("To decide", {"attention": True, "oldest_first": True}),
    "review": ("To review", {"status": "pending_review", "oldest_first": True}),
    "all": ("All", {}),
}


class _Lead(NamedTuple):
    """A dispute's leading answer, as lines of a name, a value and who gave it."""

    lines: list[tuple[str, str, str]]
    is_whole: bool


def _lead_of(dispute: Dispute | None) -> _Lead | None:
    if not dispute:
        return None
    results = dispute.results
    if not (leader := next((r for r in results if r.option_id == dispute.leading_option_id), None)):
        return None
    lines = [
        (each.pointer, shown_value(each.values[0]), _share([len(v.agents) for v in each.values]))
        for each in dispute.fields
    ]
    if not lines:
        value = "a large output" if leader.output_omitted else json_line(leader.output)
        lines = [("", value, _share([len(result.agents) for result in results]))]
    is_short = sum(len(name) + len(value) for name, value, _ in lines) <= _MOST_SHOWN_CHARS
    if not is_short:
        lines = [(shortened(name, 60), shortened(value, 120), by) for name, value, by in lines[:5]]
    return _Lead(lines, is_short and not leader.output_omitted and not leader.files)


def _share(votes: list[int]) -> str:
    return f"{votes[0]} of {counted(sum(votes), 'agent')}"


@router.get("/decisions")
async def inbox(visitor: Visiting, view: str = "", cursor: int | None = None) -> Response:
    if view not in _VIEWS:
        raise Invalid("the view is review, all or left out")
    decisions = visitor.client.decisions
    page, state = await asyncio.gather(
        decisions.page(**_VIEWS[view][1], cursor=cursor, limit=_PAGE_DECISIONS), decisions.state()
    )
    return await visitor.page(
        "inbox",
        views={name: label for name, (label, _) in _VIEWS.items()},
        view=view,
        counts={
            "": sum(state.counts.get(status, 0) for status in NEEDS_ATTENTION),
            "review": state.counts.get("pending_review", 0),
        },
        lead_of=_lead_of,
        latest_act=latest_act,
        rejected_by_all=REJECTED_BY_ALL,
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
