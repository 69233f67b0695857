"""The auctioneer, as the runtime runs it."""

from bidproof.protocol.requests import AgentList, ListAgents
from bidproof.runtime.core.step import EVERYONE, REQUESTERS, Request
from bidproof.runtime.definition import Query, Reader, Service
from bidproof_auctioneer.rules.routes import RULES
from bidproof_auctioneer.rules.status import describe
from bidproof_auctioneer.state import AuctioneerState


async def _agents(reader: Reader[AuctioneerState], request: Request[ListAgents]) -> AgentList:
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
