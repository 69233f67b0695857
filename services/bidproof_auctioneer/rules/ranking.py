"""The bids for tasks with the same terms: cheapest, then least busy, then longest idle."""

import heapq
from bisect import bisect_left, insort
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from statistics import median
from typing import TYPE_CHECKING, NamedTuple

from bidproof.market.messages import Order, ScoredBid
from bidproof.market.roster import OnlineAgent, check_steps
from bidproof.protocol.work import Bid
from bidproof_auctioneer.rules.expected_cost import scored

if TYPE_CHECKING:
    from bidproof_auctioneer.state import AuctioneerState


class Bidder(NamedTuple):
    expected_cost: float
    held: int
    turn: int
    name: str
    agent: OnlineAgent
    bid: ScoredBid


class Ranking:
    """Of the agents that have room. Only making one takes time for each agent."""

    def __init__(
        self,
        state: "AuctioneerState",
        order: Order,
        agents: Sequence[OnlineAgent],
        sealed: Mapping[str, Bid],
    ) -> None:
        self.bidders: list[Bidder] = []
        self._state, self._order, self._scope, self._sealed = state, order, order.scope, sealed
        self._by_name: dict[str, Bidder] = {}
        self._by_owner: dict[str, list[OnlineAgent]] = {}
        prices = _check_prices(state, order)
        checks = order.verify.min_verifiers if order.verify.checks else 0
        self._checks_cost = checks * max(1, median(prices.values() or [1]))
        self._dearest_checks = heapq.nlargest(checks + 1, prices.items(), key=lambda each: each[1])
        throttled = {a.name for a in agents if state.record(a.name, self._scope).throttled}
        self.on_trial = throttled if len(throttled) < len(agents) else set()
        self._had_trial: set[str] = set()
        for agent in agents:
            self._by_owner.setdefault(agent.owner, []).append(agent)
        self.update(self._by_owner)

    def update(self, owners: Iterable[str]) -> None:
        """Look again at the room and the record of these owners' agents."""
        for owner in owners:
            for agent in self._by_owner.get(owner, ()):
                self._remove(agent.name)
                self._consider(agent)

    def left_out_of(self, order: Order) -> set[str]:
        """The agents that a later attempt must pass by."""
        barred = (agent.name for owner in order.barred for agent in self._by_owner.get(owner, ()))
        return {*barred, *order.gave_back, *order.unable}

    def has_regular_agent(self, besides: set[str]) -> bool:
        """One that is not on trial, with room or without."""
        names = (agent.name for agents in self._by_owner.values() for agent in agents)
        return any(name not in besides and name not in self.on_trial for name in names)

    @contextmanager
    def without(self, agents: Iterable[str]) -> Iterator[None]:
        """So that a task which some agents may not have needs no ranking of its own."""
        bidders = list(filter(None, map(self._remove, agents)))
        yield
        for bidder in bidders:
            self._enter(bidder.agent, bidder.bid)

    def best(self) -> Bidder | None:
        """Tasks with other terms may have taken its room since."""
        if self._state.exposure.is_full(self._scope):
            return None
        while self.bidders and self._state.room(self.bidders[0].agent, self._scope) <= 0:
            self._remove(self.bidders[0].name)
        return self.bidders[0] if self.bidders else None

    def note_award(self, winner: Bidder) -> None:
        self._remove(winner.name)
        if winner.name in self.on_trial:
            self._had_trial.add(winner.name)
        elif self._state.room(winner.agent, self._scope) > 0:
            self._enter(winner.agent, winner.bid)

    def most_it_could_cost(self, bidder: Bidder) -> int:
        """The run and its checks, should the draw pick the dearest verifiers."""
        verify, price = self._order.verify, bidder.bid.price
        if not verify.checks:
            return price
        others = [each for owner, each in self._dearest_checks if owner != bidder.agent.owner]
        dearest = others[: verify.min_verifiers]
        absent = verify.min_verifiers - len(dearest)
        return price + sum(dearest) + absent * max(dearest, default=price)

    def _consider(self, agent: OnlineAgent) -> None:
        state, order = self._state, self._order
        terms = self._sealed.get(agent.name) if agent.quote.ask else agent.quote
        if terms is None or terms.price is None or agent.name in self._had_trial:
            return
        if state.room(agent, self._scope) <= 0:
            return
        record = state.record(agent.name, self._scope)
        score = agent.principal.capabilities[agent.capability]
        reputation = 1 if agent.name in self.on_trial else record.reputation
        checks = 0 if record.is_trusted_alone(order.verify.confidence) else self._checks_cost
        price, seconds, asked = terms.price, terms.seconds, agent.quote.ask
        self._enter(agent, scored(agent.name, price, seconds, score, reputation, checks, asked))

    def _enter(self, agent: OnlineAgent, bid: ScoredBid) -> None:
        held, turn = self._state.leases.held_by(agent.name), self._state.agent_turn[agent.name]
        self._by_name[agent.name] = Bidder(bid.expected_cost, held, turn, agent.name, agent, bid)
        insort(self.bidders, self._by_name[agent.name])

    def _remove(self, name: str) -> Bidder | None:
        if bidder := self._by_name.pop(name, None):
            del self.bidders[bisect_left(self.bidders, bidder)]
        return bidder


def _check_prices(state: "AuctioneerState", order: Order) -> dict[str, int]:
    """The most that a verification by each owner would cost."""
    pay, steps = state.roster.pay_for_check, check_steps(order.verify)
    return {
        owner: max(sum(pay(order, agent, step) for step in steps) for agent in agents)
        for owner, agents in state.roster.eligible_verifiers(order).by_owner.items()
    }
