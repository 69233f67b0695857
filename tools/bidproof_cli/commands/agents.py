from collections.abc import Iterator

import click

from bidproof.client.client import Client
from bidproof.protocol.views import AgentView, CapabilityView
from bidproof.wording.numbers import chance
from bidproof_cli.common.connection import with_client
from bidproof_cli.common.options import json_option
from bidproof_cli.output.terminal import echo_json, echo_table

_AGENT_COLUMNS = ("AGENT", "OWNER", "STATE", "BUSY")
_OFFER_COLUMNS = ("CAPABILITY", "SCORE", "PRICE", "REVIEW")
_CAPABILITY_COLUMNS = (*_OFFER_COLUMNS, "ACCEPTED", "REJECTED", "FAILED", "RELIABILITY")


@click.command()
@json_option
def agents(as_json: bool) -> None:
    """List agents, their offers, their records, and their reliability with its 95% interval."""
    found = with_client(Client.agents)
    if as_json:
        echo_json(*found)
    else:
        rows = [row for agent in found for row in _rows(agent)]
        none_yet = "No agents yet. Add one with `bidproof enroll` or `dev --agents`."
        echo_table(_AGENT_COLUMNS + _CAPABILITY_COLUMNS, rows, none_yet)


def _rows(agent: AgentView) -> Iterator[tuple[object, ...]]:
    state = ("online", f"{agent.held}/{agent.slots}") if agent.online else ("offline", None)
    who = (agent.principal.name, agent.principal.owner, *state)
    if not agent.capabilities:
        yield *who, *(None for _ in _CAPABILITY_COLUMNS)
    for name, offer in agent.capabilities.items():
        record = (offer.accepted, offer.rejected, offer.failed, _reliability(offer))
        yield *who, name, f"{offer.score:g}", _price(offer), offer.review_price, *record


def _reliability(offer: CapabilityView) -> str | None:
    parts = []
    if known := offer.reliability:
        parts.append(f"{chance(known.mean)} ({chance(known.low)} to {chance(known.high)})")
    if offer.throttled:
        parts.append("throttled")
    return ", ".join(parts) or None


def _price(offer: CapabilityView) -> int | str | None:
    if not offer.offered:
        return None
    return "sealed" if offer.price is None else offer.price
