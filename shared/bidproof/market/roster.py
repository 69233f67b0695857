"""Which agents are online, what they offer, and which of them a task allows."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from bidproof.errors import Conflict, Forbidden
from bidproof.market.messages import Order
from bidproof.market.prices import dearest_ordinary
from bidproof.protocol.principals import Principal
from bidproof.protocol.tasks import Verify
from bidproof.protocol.work import Offer, Quote

_ABSENT_AFTER_HEARTBEATS = 3
_HEARTBEATS_TO_HEAR_ALL = 1.25
_TERMS_KEPT = 1000
_QUOTED_AGENTS = 3
_QUOTED_CHARS = 600


@dataclass
class Presence:
    offer: Offer
    heard_at: float
    replaced: deque[str] = field(default_factory=lambda: deque(maxlen=8))


@dataclass(slots=True, eq=False)
class OnlineAgent:
    """An online agent that is registered for a capability and offers it."""

    name: str
    owner: str
    principal: Principal
    process: str
    slots: int
    capability: str
    quote: Quote
    isolates: bool

    def price_of(self, method: str) -> int | None:
        """None if it does not offer that."""
        return self.quote.review_price if method == "review" else self.quote.price


class Eligible(NamedTuple):
    by_owner: dict[str, list[OnlineAgent]]
    owners: list[str]


def check_steps(verify: Verify) -> list[str]:
    return ["recompute"] * verify.recomputes + ["review"] * verify.reviews


def may_see(principal: Principal, order: Order) -> bool:
    registered = order.brief.capability in principal.capabilities
    is_in_pool = order.pool is None or order.pool in principal.pools
    return registered and is_in_pool and principal.name != order.reference


def may_win(principal: Principal, order: Order) -> bool:
    is_excluded = principal.owner in order.barred or principal.name in order.unable
    return _meets_terms(principal, order) and not is_excluded


def why_stopped(agents: Iterable[OnlineAgent]) -> str:
    told = sorted(f"{agent.name} has stopped: {agent.quote.stopped}" for agent in agents)
    return "; ".join(each[:_QUOTED_CHARS] for each in told[:_QUOTED_AGENTS])


def why_unable(reasons: Mapping[str, str]) -> str:
    """What each agent said. Those that said the same are named together."""
    agents_by_words: dict[str, list[str]] = {}
    for agent, words in sorted(reasons.items()):
        agents_by_words.setdefault(words, []).append(agent)
    said = [f"{', '.join(who)} cannot do it: {words}" for words, who in agents_by_words.items()]
    more = [f"and {len(said) - _QUOTED_AGENTS} more"] * (len(said) > _QUOTED_AGENTS)
    return "; ".join(said[:_QUOTED_AGENTS] + more)


def _meets_terms(principal: Principal, order: Order) -> bool:
    return (
        may_see(principal, order)
        and principal.capabilities[order.brief.capability] >= order.brief.min_score
        and order.agent in (None, principal.name)
    )


def _affordable(price: int | None, order: Order) -> bool:
    limit = order.brief.max_price
    return price is not None and (limit is None or price <= limit)


def _could_bid(agent: OnlineAgent, most: int) -> bool:
    return agent.quote.price is not None and (agent.quote.ask or agent.quote.price <= most)


def _may_verify(agent: OnlineAgent, order: Order) -> bool:
    prices = map(agent.price_of, check_steps(order.verify))
    return may_see(agent.principal, order) and all(_affordable(p, order) for p in prices)


def _terms_of(offer: Offer) -> object:
    """All but its queues, which follow its pace and bear only on how much room it has."""
    quotes = {name: vars(quote) | {"queue": 0} for name, quote in offer.capabilities.items()}
    return offer.process, offer.slots, quotes


def _first_given(price: int | None, otherwise: int | None) -> int | None:
    return otherwise if price is None else price


class Roster:
    """Kept in memory only: within one heartbeat, every live agent has offered again."""

    def __init__(self, registry: Mapping[str, Principal], heartbeat_seconds: float) -> None:
        self.online: dict[str, Presence] = {}
        # Rises with each change that could alter who may take which task.
        self.version = 0
        # False just after a start, while an agent's silence does not yet mean its absence.
        self.complete = False
        self._registry = registry
        self._heartbeat_seconds = heartbeat_seconds
        self._complete_at = 0.0
        self._by_capability: dict[tuple[str, bool], dict[str, OnlineAgent]] = {}
        self._eligible_by_terms: dict[Hashable, Eligible] = {}
        self._dearest_prices: dict[Hashable, int] = {}

    def hear(self, name: str, offer: Offer, now: float) -> None:
        if self._registry[name].revoked:
            raise Forbidden(f"{name} has been revoked", reason="revoked")
        known = self.online.get(name)
        if known is None:
            self.online[name] = Presence(offer, now)
            self.changed()
            self._check_complete(now)
            return
        if offer.process in known.replaced:
            raise Conflict(
                f"a newer process has started with the credentials of {name}", reason="replaced"
            )
        last = known.offer
        if offer.process != last.process:
            known.replaced.append(last.process)
        if _terms_of(offer) != _terms_of(last):
            self.changed()
        for capability, quote in offer.capabilities.items():
            if agent := self._by_capability.get((capability, False), {}).get(name):
                agent.quote = quote  # for its queue
        known.offer, known.heard_at = offer, now

    def resume(self, now: float) -> None:
        for presence in self.online.values():
            presence.heard_at = now
        if not self.complete:
            self._complete_at = now + _HEARTBEATS_TO_HEAR_ALL * self._heartbeat_seconds
            self._check_complete(now)

    def sweep(self, now: float) -> None:
        absent_since = now - _ABSENT_AFTER_HEARTBEATS * self._heartbeat_seconds
        for name in [name for name, p in self.online.items() if p.heard_at < absent_since]:
            del self.online[name]
            self.changed()
        self._check_complete(now)

    def changed(self) -> None:
        self.version += 1
        self._by_capability.clear()
        self._eligible_by_terms.clear()
        self._dearest_prices.clear()

    def offering(self, capability: str, *, stopped: bool = False) -> dict[str, OnlineAgent]:
        """Those that take work or, with `stopped`, those that say that they cannot for now."""
        if (capability, stopped) not in self._by_capability:
            self._by_capability[capability, stopped] = {
                name: OnlineAgent(
                    name,
                    principal.owner,
                    principal,
                    offer.process,
                    offer.slots,
                    capability,
                    quote,
                    offer.isolates,
                )
                for name, presence in self.online.items()
                if (offer := presence.offer).slots
                and (quote := offer.capabilities.get(capability))
                and quote.slots
                and bool(quote.stopped) == stopped
                and capability in (principal := self._registry[name]).capabilities
            }
        return self._by_capability[capability, stopped]

    def stopped_runners(self, order: Order) -> list[OnlineAgent]:
        """The agents that could win a task, had they not stopped."""
        stopped = self.offering(order.brief.capability, stopped=True).values()
        return [
            agent
            for agent in stopped
            if may_win(agent.principal, order) and _affordable(agent.quote.price, order)
        ]

    def stopped_verifiers(self, order: Order) -> list[OnlineAgent]:
        stopped = self.offering(order.brief.capability, stopped=True).values()
        return [agent for agent in stopped if _may_verify(agent, order)]

    def offline(self, order: Order) -> list[Principal]:
        """The enrolled agents that may see a task, and are not there."""
        return [
            agent
            for name, agent in self._registry.items()
            if may_see(agent, order)
            and not agent.revoked
            and not (name in self.online and self.online[name].offer.slots)
        ]

    def eligible(self, order: Order) -> list[OnlineAgent]:
        """The online agents that could win a task."""
        most = self.most_for_a_run(order)
        return [
            agent
            for agent in self.offering(order.brief.capability).values()
            if may_win(agent.principal, order) and _could_bid(agent, most)
        ]

    def eligible_but_for_bars(self, order: Order) -> Eligible:
        """As `eligible`, with those that are barred from this one task, or unable to do it."""
        brief, most = order.brief, self.most_for_a_run(order)
        return self._eligible(
            brief.capability,
            ("run", order.audience, most, brief.min_score, order.agent),
            lambda agent: _meets_terms(agent.principal, order) and _could_bid(agent, most),
        )

    def most_for_a_run(self, order: Order, bids: Mapping[str, int] | None = None) -> int:
        """Agents that are busy or barred count too, or the last one left could name any price."""
        brief, sealed = order.brief, bids or {}
        if brief.max_price is not None:
            return brief.max_price
        prices = (
            (agent.owner, sealed.get(agent.name, agent.quote.price))
            for agent in self.offering(brief.capability).values()
            if agent.quote.price is not None and _meets_terms(agent.principal, order)
        )
        if sealed:
            return dearest_ordinary(prices)
        return self._dearest(
            (brief.capability, order.audience, brief.min_score, order.agent), prices
        )

    def pay_for_check(self, order: Order, agent: OnlineAgent, method: str) -> int:
        """One that asks too much is still drawn, or low quotes could keep others out."""
        price, capability = agent.price_of(method), order.brief.capability
        assert price is not None
        if order.brief.max_price is not None:
            return price
        terms = (capability, order.audience, method)
        if terms in self._dearest_prices:
            return min(price, self._dearest_prices[terms])
        # The prices of those that only execute count too, since there may be just one reviewer.
        prices = (
            (other.owner, asked)
            for other in self.offering(capability).values()
            if may_see(other.principal, order)
            and (asked := _first_given(other.price_of(method), other.quote.price)) is not None
        )
        return min(price, self._dearest(terms, prices))

    def eligible_verifiers(self, order: Order) -> Eligible:
        """The online agents that could verify a task."""
        terms = (order.verify.method, order.audience, order.brief.max_price)
        return self._eligible(order.brief.capability, terms, lambda a: _may_verify(a, order))

    def _eligible(
        self, capability: str, terms: Hashable, may: Callable[[OnlineAgent], bool]
    ) -> Eligible:
        if not (eligible := self._eligible_by_terms.get((capability, terms))):
            if len(self._eligible_by_terms) > _TERMS_KEPT:
                self._eligible_by_terms.clear()
            by_owner: dict[str, list[OnlineAgent]] = {}
            for agent in filter(may, self.offering(capability).values()):
                by_owner.setdefault(agent.owner, []).append(agent)
            eligible = Eligible(by_owner, list(by_owner))
            self._eligible_by_terms[capability, terms] = eligible
        return eligible

    def _dearest(self, terms: Hashable, prices: Iterable[tuple[str, int]]) -> int:
        if terms not in self._dearest_prices:
            if len(self._dearest_prices) > _TERMS_KEPT:
                self._dearest_prices.clear()
            self._dearest_prices[terms] = dearest_ordinary(prices)
        return self._dearest_prices[terms]

    def _check_complete(self, now: float) -> None:
        if self.complete:
            return
        agents = (p.name for p in self._registry.values() if p.role == "agent" and not p.revoked)
        if now >= self._complete_at or all(name in self.online for name in agents):
            self.complete = True
            self.changed()
