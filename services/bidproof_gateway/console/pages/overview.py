"""The market at a glance."""

import asyncio
from collections.abc import Mapping, Sequence

from fastapi import APIRouter, Response

from bidproof.client.client import Client
from bidproof.protocol.submissions import SubmissionView
from bidproof.protocol.views import Minute
from bidproof_gateway.console.charts import Chart, Series
from bidproof_gateway.console.html import redirect
from bidproof_gateway.console.session import Visiting

router = APIRouter()

_SPANS = {15: "15 min", 60: "1 hour", 360: "6 hours", 1440: "24 hours"}
_MOST_STEPS = 60
_MOST_BATCHES = 10
_NEED_A_PERSON = ("disputed", "blocked")


@router.get("/")
async def overview(visitor: Visiting, minutes: int = 60) -> Response:
    if not visitor.submits:
        return redirect("decisions" if visitor.decides else "log")
    client = visitor.client
    activity, progress, agents = await asyncio.gather(
        client.activity(minutes), client.progress(), client.agents()
    )
    width = max(1, len(activity) // _MOST_STEPS)
    steps = [_merged(activity[start : start + width]) for start in range(0, len(activity), width)]
    return await visitor.page(
        "overview",
        spans=_SPANS,
        minutes=minutes,
        per="minute" if width == 1 else f"{width} minutes",
        total=_merged(activity),
        charts=_charts(steps),
        progress=progress,
        held=await _held_by_people(client, progress.counts),
        agents=agents,
    )


async def _held_by_people(client: Client, counts: Mapping[str, int]) -> list[SubmissionView]:
    """The batches in which nothing runs, and a dispute or an approval waits."""
    if not any(map(counts.get, _NEED_A_PERSON)):
        return []
    return [
        view
        async for view in client.submissions(everyone=True)
        if view.state_reason and not view.stopped and any(map(view.counts.get, _NEED_A_PERSON))
    ][:_MOST_BATCHES]


def _merged(minutes: Sequence[Minute]) -> Minute:
    counts = Minute.model_fields.keys() - {"at", "backlog"}
    sums = {name: sum(getattr(minute, name) for minute in minutes) for name in counts}
    return Minute(at=minutes[0].at, backlog=minutes[-1].backlog, **sums)


def _charts(steps: Sequence[Minute]) -> dict[str, Chart]:
    labels = [f"{step.at:%H:%M} UTC" for step in steps]

    def series(name: str, tone: str) -> Series:
        return Series(name, tone, [getattr(step, name) for step in steps])

    settled = [series("accepted", "good"), series("disputed", "warn"), series("failed", "bad")]
    shares = [step.agreeing / step.verdicts if step.verdicts else None for step in steps]
    return {
        "throughput": Chart(labels, settled, stacked=True),
        "backlog": Chart(labels, [series("backlog", "info")]),
        "agreement": Chart(labels, [Series("agreeing", "good", shares)], scale="share"),
        "cost": Chart(labels, [series("cost", "accent")], stacked=True),
    }
