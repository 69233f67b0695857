"""Who may have a task, and which of them gets it."""

import heapq
from collections.abc import Mapping, Sequence
from statistics import median

from bidproof.market.assignment import tell_work
from bidproof.market.leases import Lease
from bidproof.market.messages import Awarded, Order, PricesChanged, Returned, ScoredBid
from bidproof.market.roster import OnlineAgent, check_steps
from bidproof.protocol.work import Award, Bid
from bidproof.runtime.core.step import Step
from bidproof_auctioneer.rules.expected_cost import scored
from bidproof_auctioneer.state import Auction, AuctioneerState

_RIVALS_KEPT = 7


def audience(state: AuctioneerState, auction: Auction, now: float) -> list[OnlineAgent]:
    """Those who may have it now. An agent that gave it back gets it only if no other can."""
    gave_back = auction.order.gave_back
    willing = [s for s in state.roster.eligible(auction.order) if s.name not in auction.declined]
    fresh = [agent for agent in willing if agent.name not in gave_back]
    fresh = [agent for agent in fresh if agent.owner in auction.order.favoured] or fresh
    allowed = fresh or [agent for agent in willing if gave_back[agent.name] <= now]
    records = [state.record(agent.name, auction.order.scope) for agent in allowed]
    if all(record.throttled for record in records):
        return allowed
    return [
        agent
        for agent, record in zip(allowed, records, strict=True)
        if not record.throttled or (record.trial_at <= now and not auction.order.is_last_round)
    ]


class Ranking:
    """The bids for tasks with the same terms: cheapest, then least busy, then longest idle."""

    def __init__(
        self,
        state: AuctioneerState,
        order: Order,
        agents: Sequence[OnlineAgent],
        sealed: Mapping[str, Bid],
    ) -> None:
        self._state = state
        self._heap: list[tuple[float, int, int, str, OnlineAgent, ScoredBid]] = []
        capability = order.brief.capability
        self._check_prices = _check_prices(state, order)
        usual_check = max(1, median(self._check_prices.values() or [1]))
        checks_cost = order.verify.min_verifiers * usual_check if order.verify.checks else 0
        throttled = {s.name for s in agents if state.record(s.name, order.scope).throttled}
        self._on_trial = throttled if len(throttled) < len(agents) else set()
        for agent in agents:
            terms = sealed.get(agent.name) if agent.quote.ask else agent.quote
            if terms is None or terms.price is None or state.room(agent, order.scope) <= 0:
                continue
            score = agent.principal.capabilities[capability]
            record = state.record(agent.name, order.scope)
            reputation = 1 if agent.name in self._on_trial else record.reputation
            checks = 0 if record.is_trusted_alone(order.verify.confidence) else checks_cost
            price, seconds, asked = terms.price, terms.seconds, agent.quote.ask
            bid = scored(agent.name, price, seconds, score, reputation, checks, asked)
            self._enter(agent, bid)

    def award(self, step: Step, auction: Auction, auction_id: str) -> bool:
        """Give the task to the best bidder that still has room, if any has."""
        if not (best := self._take_best(auction.order)):
            return False
        if cost := self._cost_beyond_reserve(auction.order, *best):
            self._enter(*best)
            give_back(self._state, step, auction, cost)
        else:
            self._state.start_run(auction, self._grant(step, auction, auction_id, *best))
        return True

    def award_spare(self, step: Step, auction: Auction) -> None:
        """Only one of the two runs is paid, so what the round has reserved must cover either."""
        best = self._take_best(auction.order)
        if best and not self._cost_beyond_reserve(auction.order, *best):
            auction.spare = self._grant(step, auction, step.new_id(), *best)
            auction.spare_state = "used"

    def _take_best(self, order: Order) -> tuple[OnlineAgent, ScoredBid] | None:
        while self._heap:
            *_, agent, bid = heapq.heappop(self._heap)
            if self._state.room(agent, order.scope) > 0:
                return agent, bid
        return None

    def _grant(
        self, step: Step, auction: Auction, auction_id: str, agent: OnlineAgent, bid: ScoredBid
    ) -> Lease:
        state, order = self._state, auction.order
        # The k smallest of a heap lie in its first k levels.
        rivals = heapq.nsmallest(_RIVALS_KEPT, self._heap[: 2**_RIVALS_KEPT])
        lease = state.leases.grant(
            step, order, auction_id, agent, "execute", bid.price, alone=order.alone
        )
        state.count_run(order, lease)
        state.turn += 1
        state.agent_turn[agent.name] = state.requester_turn[order.brief.requester] = state.turn
        tell_award(state, step, lease)
        awarded = Awarded(
            number=order.number,
            attempt=order.attempt,
            work=lease.work,
            bidders=len(self._heap) + 1,
            bids=[bid, *(rival[-1] for rival in rivals)],
            is_spare=auction.lease is not None,
        )
        step.send("ledger", awarded)
        step.log("debug", "awarded", task=order.brief.task, agent=agent.name)
        if agent.name in self._on_trial:
            record = state.records.put(state.record(agent.name, order.scope))
            record.begin_trial(step.now, state.tuning.lease_seconds)
        else:
            self._enter(agent, bid)
        return lease

    def _cost_beyond_reserve(self, order: Order, agent: OnlineAgent, bid: ScoredBid) -> int:
        """What the round could cost, if that is more than it has reserved, and otherwise 0."""
        if order.credits is None:
            return 0
        cost = self._most_it_could_cost(order, agent, bid)
        return cost if cost > order.credits else 0

    def _most_it_could_cost(self, order: Order, agent: OnlineAgent, bid: ScoredBid) -> int:
        """The run and its checks, should the draw pick the dearest verifiers."""
        if not order.verify.checks:
            return bid.price
        others = (price for owner, price in self._check_prices.items() if owner != agent.owner)
        dearest = heapq.nlargest(order.verify.min_verifiers, others)
        absent = order.verify.min_verifiers - len(dearest)
        return bid.price + sum(dearest) + absent * max(dearest, default=bid.price)

    def _enter(self, agent: OnlineAgent, bid: ScoredBid) -> None:
        busy = self._state.leases.held_by(agent.name)
        turn = self._state.agent_turn[agent.name]
        heapq.heappush(self._heap, (bid.expected_cost, busy, turn, agent.name, agent, bid))


def tell_award(state: AuctioneerState, step: Step, lease: Lease) -> None:
    order = state.auctions[lease.task].order
    tell_work(state, step, order, lease, Award, feedback=order.feedback)


def give_back(state: AuctioneerState, step: Step, auction: Auction, credits: int = 0) -> None:
    state.remove(auction)
    if credits:
        state.prices = None  # the agent that made it dear may be gone before the next look
    step.send(
        "ledger", Returned(number=auction.number, attempt=auction.order.attempt, credits=credits)
    )


def tell_of_prices(state: AuctioneerState, step: Step) -> None:
    """The ledger remembers what a round costs, so it must hear when a dear agent has gone."""
    roster = state.roster
    if not roster.complete or state.priced_at_version == roster.version:
        return
    before, state.priced_at_version = state.prices, roster.version
    state.prices = {
        (agent, capability, quote.price, quote.review_price)
        for agent, presence in roster.online.items()
        for capability, quote in presence.offer.capabilities.items()
        if presence.offer.slots
    }
    if before != state.prices:
        step.send("ledger", PricesChanged())


def _check_prices(state: AuctioneerState, order: Order) -> dict[str, int]:
    """The most that a verification by each owner would cost."""
    pay, steps = state.roster.pay_for_check, check_steps(order.verify)
    return {
        owner: max(sum(pay(order, agent, step) for step in steps) for agent in agents)
        for owner, agents in state.roster.eligible_verifiers(order).items()
    }
