"""Campaigns: who took part in each round, and whether the metric improved."""

import asyncio
from collections import defaultdict

from fastapi import APIRouter, Response

from bidproof.campaigns.report import CampaignReport, ReportedTurn
from bidproof.wording.campaigns import doubts, summary, verdict
from bidproof_gateway.console.charts import Chart, Series
from bidproof_gateway.console.session import Visiting

router = APIRouter()

_SHOWN_ROUNDS = 60


@router.get("/campaigns")
async def campaigns(visitor: Visiting) -> Response:
    return await visitor.page("campaigns", campaigns=[c async for c in visitor.client.campaigns()])


@router.get("/campaign")
async def campaign(visitor: Visiting, id: str) -> Response:
    handle = visitor.client.campaign(id)
    view, report = await asyncio.gather(handle.get(), handle.report())
    grid: defaultdict[tuple[str, str | None, int | None], list[ReportedTurn]] = defaultdict(list)
    for turn in report.turns:
        grid[turn.agent_id, turn.lane_id, turn.round].append(turn)
    rounds = sorted({turn.round for turn in report.turns if turn.round is not None})
    return await visitor.page(
        "campaign",
        campaign=view,
        report=report,
        verdict=verdict(report),
        doubts=doubts(report),
        summary=summary(report),
        grid=grid,
        rounds=rounds[-_SHOWN_ROUNDS:],
        curves={
            "Dev metric": _curve(report, "dev", "info", report.dev_metrics),
            "Holdout metric": _curve(report, "holdout", "accent", report.holdout_metrics),
        },
    )


def _curve(report: CampaignReport, name: str, tone: str, values: list[float]) -> Chart:
    series = [Series(name, tone, values)]
    if report.baseline_metric is not None:
        series.append(Series("baseline", "guide", [report.baseline_metric] * len(values)))
    return Chart([f"reading {n + 1}" for n in range(len(values))], series, scale="metric")
