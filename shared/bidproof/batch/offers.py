"""What the market's agents offer now, as far as that decides which results still stand."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import NamedTuple, Self

from bidproof.client.client import Client
from bidproof.protocol.batch_rows import LOCAL_POOL, Answerer
from bidproof.protocol.json_values import canonical, sha256
from bidproof.protocol.tasks import Terms
from bidproof.protocol.views import AgentView, CapabilityView
from bidproof.protocol.work import is_current


class Local(NamedTuple):
    """The agents of a `run`, which are the only ones that there will be."""

    # By agent, the pools that it is about to join.
    pools: Mapping[str, Sequence[str]]
    # Given if they are guests in a market whose own agents must not do their tasks: by the name of
    # such an agent, the guest that takes its place.
    guests_for: Mapping[str, str] | None = None


class Offers:
    def __init__(self, agents: Sequence[AgentView], local: Local | None = None) -> None:
        self._is_local = local is not None
        self.are_guests = bool(local and local.guests_for is not None)
        self._guests_for = (local and local.guests_for) or {}
        self._online = [
            a for a in agents if a.online and (not local or a.principal.name in local.pools)
        ]
        self._pools = {agent.principal.name: agent.principal.pools for agent in agents} | dict(
            local.pools if local else {}
        )
        pools = {pool for agent in self._online for pool in self._pools[agent.principal.name]}
        self.local_pools = {pool for pool in pools if pool.startswith(LOCAL_POOL)}
        self.of = cache(self._of)
        self.lineup = cache(self._lineup)
        self.change_of = cache(self._change_of)

    @classmethod
    async def ask(cls, client: Client, capabilities: Iterable[str], local: Local | None) -> Self:
        agents: list[AgentView] = []
        for capability in capabilities:
            agents = await client.agents(refresh=capability)
        return cls(agents, local)

    def input_fields(self, terms: Terms) -> dict[str, list[str]]:
        """By agent, what it needs of each input. Only for those that would get these tasks."""
        return {
            name: offer.input_fields
            for name, offer in self.of(terms.capability, terms.pool).items()
            if offer.price is not None or terms.verify.reviews
        }

    def _of(self, capability: str, pool: str | None = None) -> dict[str, CapabilityView]:
        """By agent, the offers for a capability."""
        is_open = pool is None or pool.startswith(LOCAL_POOL)
        return {
            agent.principal.name: offer
            for agent in self._online
            if (offer := agent.capabilities.get(capability)) and offer.offered
            if is_open or pool in self._pools[agent.principal.name]
        }

    def _lineup(self, capability: str, pool: str | None) -> str:
        """Changes when an agent comes, goes or is edited, but not when it first reads a file."""
        offers = self.of(capability, pool).items()
        builds = {
            name: (each.build or each.version or "").partition(".")[0] for name, each in offers
        }
        return sha256(canonical(builds))[:12]

    def _change_of(self, capability: str, answerer: Answerer, pool: str | None) -> str | None:
        """Why an answer to a task of this pool no longer stands, or None if it does."""
        offers = self.of(capability)
        if offer := offers.get(self._guests_for.get(answerer.agent, answerer.agent)):
            is_same = self._is_unchanged(answerer, offer, pool)
            return None if is_same else f"the handler of {answerer.agent} has changed"
        if not self._is_gone(answerer.agent):
            return None  # agents come and go, and what they did stays done
        # Such as one of fewer copies, or of a file that was renamed.
        if any(self._is_unchanged(answerer, offer, pool) for offer in offers.values()):
            return None
        return f"{answerer.agent} is no longer among the agents"

    def _is_unchanged(self, answerer: Answerer, offer: CapabilityView, pool: str | None) -> bool:
        if not offer.build:
            return answerer.version == offer.version
        if answerer.build:
            return is_current(answerer.build, offer.build)
        # 0.1.0 noted no build. Its `run` made up a pool for each state of the agents' code.
        if pool and pool.startswith(LOCAL_POOL) and pool not in self.local_pools:
            return False
        return offer.is_first_build

    def _is_gone(self, name: str) -> bool:
        """Whether it was a local market's, and that market now runs other agents."""
        if self._is_local:
            return True
        own = {pool for pool in self._pools.get(name, ()) if pool.startswith(LOCAL_POOL)}
        return bool(own and self.local_pools and own.isdisjoint(self.local_pools))


def local_pool(definition: str) -> str:
    """The pool of a local market's agents, and of none that is defined otherwise."""
    return f"{LOCAL_POOL}{definition[:12]}"
