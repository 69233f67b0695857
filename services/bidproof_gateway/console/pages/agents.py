"""Agents, and how far each can be relied on."""

from fastapi import APIRouter, Response

from bidproof.protocol.views import CapabilityView
from bidproof_gateway.console.charts import Chart, Series
from bidproof_gateway.console.session import Visiting

router = APIRouter()


@router.get("/agents")
async def agents(visitor: Visiting) -> Response:
    listed = sorted(await visitor.client.agents(), key=lambda a: (not a.online, a.principal.name))
    return await visitor.page("agents", agents=listed, trend_of=_trend)


def _trend(record: CapabilityView) -> Chart:
    steps = [(f"{at:%d %b %H:%M} UTC", reliability) for at, reliability in record.trend]
    if record.reliability:
        steps.append(("now", record.reliability))
    series = [
        Series(name, "accent", [getattr(reliability, name) for _, reliability in steps])
        for name in ("mean", "low", "high")
    ]
    return Chart([label for label, _ in steps], series, scale="share")
