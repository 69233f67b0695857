"""The auctioneer, as the runtime runs it."""

import asyncio
import time

from bidproof.protocol import subjects
from bidproof.protocol.requests import AgentList, ListAgents
from bidproof.runtime.core.step import EVERYONE, REQUESTERS, Request
from bidproof.runtime.definition import Query, Reader, Service
from bidproof_auctioneer.rules.routes import RULES
from bidproof_auctioneer.rules.status import describe
from bidproof_auctioneer.state import AuctioneerState

_POLL_SECONDS = 0.01


async def _hear_offers(reader: Reader[AuctioneerState], capability: str) -> None:
    """An agent that does not know `refresh` offers again within a heartbeat anyway."""
    asked_at, patience = time.time(), reader.state.tuning.heartbeat_seconds * 1.25
    offering = reader.state.roster.offering
    names = [*offering(capability), *offering(capability, stopped=True)]
    for name in names:
        await reader.bus.publish(subjects.told_to(name, "refresh"), b"{}")
    while time.time() < asked_at + patience:
        roster = reader.state.roster
        names = [n for n in names if n in roster.online and roster.online[n].heard_at <= asked_at]
        if roster.complete and not names:
            return
        await asyncio.sleep(_POLL_SECONDS)


async def _agents(reader: Reader[AuctioneerState], request: Request[ListAgents]) -> AgentList:
    if request.body.refresh:
        await _hear_offers(reader, request.body.refresh)
    state = reader.state
    agents = (principal for _, principal in sorted(state.principals.items()))
    others = (each.name for each in state.principals.values() if each.role in REQUESTERS)
    requesters = list(dict.fromkeys([request.sender.name, *others]))
    return AgentList(agents=[describe(state, a, requesters) for a in agents if a.role == "agent"])


SERVICE = Service(
    name="auctioneer",
    peers=("ledger", "verifier"),
    new_state=lambda config, deployment: AuctioneerState(config.tuning, deployment),
    rules=RULES,
    # Not for agents: a record that moves would tell them how a round has gone.
    queries={"agents": Query(ListAgents, _agents, EVERYONE - {"agent"})},
)
