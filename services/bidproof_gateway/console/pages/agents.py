"""Agents, and how far each can be relied on."""

from fastapi import APIRouter, Response

from bidproof.protocol.views import AgentView, CapabilityView
from bidproof.wording import agents as wording
from bidproof_gateway.console.charts import Chart, Series
from bidproof_gateway.console.session import Visiting

router = APIRouter()


@router.get("/agents")
async def agents(visitor: Visiting) -> Response:
    listed = sorted(await visitor.client.agents(with_tasks=True), key=_place)
    return await visitor.page("agents", agents=listed, trend_of=_trend, wording=wording)


def _place(agent: AgentView) -> tuple[bool, bool, bool, str]:
    """Those that something speaks against come first, unless they have been dealt with."""
    is_doubted = any(map(wording.warnings, agent.capabilities.values()))
    return agent.principal.revoked, not is_doubted, not agent.online, agent.principal.name


def _trend(record: CapabilityView) -> Chart:
    steps = [(f"{at:%d %b %H:%M} UTC", reliability) for at, reliability in record.trend]
    if record.reliability:
        steps.append(("now", record.reliability))
    series = [
        Series(name, "accent", [getattr(reliability, name) for _, reliability in steps])
        for name in ("mean", "low", "high")
    ]
    return Chart([label for label, _ in steps], series, scale="share")
