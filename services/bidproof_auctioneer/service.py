"""The auctioneer, as the runtime runs it."""

from bidproof.requests import AgentList, ListAgents
from bidproof.runtime.definition import Query, Reader, Service
from bidproof.runtime.rules import EVERYONE, REQUESTERS, Request
from bidproof_auctioneer.rules import RULES
from bidproof_auctioneer.rules.explaining import describe
from bidproof_auctioneer.rules.market import Market


async def _agents(reader: Reader[Market], request: Request[ListAgents]) -> AgentList:
    market = reader.state
    agents = (principal for _, principal in sorted(market.principals.items()))
    others = (each.name for each in market.principals.values() if each.role in REQUESTERS)
    requesters = list(dict.fromkeys([request.sender.name, *others]))
    return AgentList(agents=[describe(market, a, requesters) for a in agents if a.role == "agent"])


SERVICE = Service(
    name="auctioneer",
    peers=("ledger", "verifier"),
    new_state=lambda config, deployment: Market(config.tuning, deployment),
    rules=RULES,
    # Not for agents: a record that moves would tell them how a round has gone.
    queries={"agents": Query(ListAgents, _agents, EVERYONE - {"agent"})},
)
