from collections.abc import Iterator

import click

from bidproof.protocol.views import AgentTasks, AgentView, CapabilityView
from bidproof.wording.agents import earned_reliability, state_of, warnings
from bidproof.wording.numbers import chance
from bidproof_cli.common.connection import with_client
from bidproof_cli.common.options import json_option
from bidproof_cli.output.terminal import echo_json, echo_table

_AGENT_COLUMNS = ("AGENT", "OWNER", "STATE", "BUSY")
_OFFER_COLUMNS = ("CAPABILITY", "SCORE", "PRICE", "REVIEW")
_COUNTS = ("did", "checked", "accepted", "rejected", "corrected")
_CAPABILITY_COLUMNS = (*_OFFER_COLUMNS, *map(str.upper, _COUNTS), "FAILED", "RELIABILITY")


@click.command()
@json_option
def agents(as_json: bool) -> None:
    """List agents, their offers, their records, and their reliability with its 95% interval."""
    found = with_client(lambda client: client.agents(with_tasks=True))
    if as_json:
        echo_json(*found)
    else:
        rows = [row for agent in found for row in _rows(agent)]
        none_yet = "No agents yet. Add one with `bidproof enroll` or `dev --agents`."
        echo_table(_AGENT_COLUMNS + _CAPABILITY_COLUMNS, rows, none_yet)


def _rows(agent: AgentView) -> Iterator[tuple[object, ...]]:
    busy = f"{agent.held}/{agent.slots}" if agent.online else None
    who = (agent.principal.name, agent.principal.owner, state_of(agent), busy)
    if not agent.capabilities:
        yield *who, *(None for _ in _CAPABILITY_COLUMNS)
    for name, offer in agent.capabilities.items():
        tasks = offer.tasks or AgentTasks()
        record = (*(getattr(tasks, count) for count in _COUNTS), offer.failed, _reliability(offer))
        yield *who, name, f"{offer.score:g}", _price(offer), offer.review_price, *record


def _reliability(offer: CapabilityView) -> str | None:
    parts = []
    if known := earned_reliability(offer):
        parts.append(f"{chance(known.mean)} ({chance(known.low)} to {chance(known.high)})")
    return ", ".join([*parts, *warnings(offer)]) or None


def _price(offer: CapabilityView) -> int | str | None:
    if not offer.offered:
        return None
    return "sealed" if offer.price is None else offer.price
