"""Who may have a task, and which of them gets it."""

import heapq
from collections.abc import Mapping, Sequence
from statistics import median

from bidproof.runtime.hiring import tell_work
from bidproof.runtime.internal import Awarded, Order, PricesChanged, Returned, ScoredBid
from bidproof.runtime.leases import Lease
from bidproof.runtime.roster import Seller, check_steps
from bidproof.runtime.rules import Step
from bidproof.work import Award, Bid
from bidproof_auctioneer.rules.market import Auction, Market
from bidproof_auctioneer.rules.scoring import scored

_RIVALS_KEPT = 7


def audience(market: Market, auction: Auction, now: float) -> list[Seller]:
    """Those who may have it now. An agent that gave it back gets it only if no other can."""
    shunned = auction.order.shunned
    willing = [s for s in market.roster.eligible(auction.order) if s.name not in auction.declined]
    fresh = [seller for seller in willing if seller.name not in shunned]
    fresh = [seller for seller in fresh if seller.owner in auction.order.favoured] or fresh
    allowed = fresh or [seller for seller in willing if shunned[seller.name] <= now]
    records = [market.record(seller.name, auction.order.scope) for seller in allowed]
    if all(record.throttled for record in records):
        return allowed
    return [
        seller
        for seller, record in zip(allowed, records, strict=True)
        if not record.throttled or (record.trial_at <= now and not auction.order.is_last_round)
    ]


class Ranking:
    """The bids for tasks with the same terms: cheapest, then least busy, then longest idle."""

    def __init__(
        self, market: Market, order: Order, sellers: Sequence[Seller], sealed: Mapping[str, Bid]
    ) -> None:
        self._market = market
        self._heap: list[tuple[float, int, int, str, Seller, ScoredBid]] = []
        capability = order.brief.capability
        self._check_prices = _check_prices(market, order)
        usual_check = max(1, median(self._check_prices.values() or [1]))
        checks_cost = order.verify.min_verifiers * usual_check if order.verify.checks else 0
        throttled = {s.name for s in sellers if market.record(s.name, order.scope).throttled}
        self._on_trial = throttled if len(throttled) < len(sellers) else set()
        for seller in sellers:
            terms = sealed.get(seller.name) if seller.quote.ask else seller.quote
            if terms is None or terms.price is None or market.room(seller, order.scope) <= 0:
                continue
            score = seller.principal.capabilities[capability]
            record = market.record(seller.name, order.scope)
            reputation = 1 if seller.name in self._on_trial else record.reputation
            checks = 0 if record.is_trusted_alone(order.verify.confidence) else checks_cost
            price, seconds, asked = terms.price, terms.seconds, seller.quote.ask
            bid = scored(seller.name, price, seconds, score, reputation, checks, asked)
            self._enter(seller, bid)

    def award(self, step: Step, auction: Auction, auction_id: str) -> bool:
        """Give the task to the best bidder that still has room, if any has."""
        if not (best := self._take_best(auction.order)):
            return False
        if cost := self._cost_beyond_reserve(auction.order, *best):
            self._enter(*best)
            give_back(self._market, step, auction, cost)
        else:
            self._market.start_run(auction, self._grant(step, auction, auction_id, *best))
        return True

    def award_spare(self, step: Step, auction: Auction) -> None:
        """Only one of the two runs is paid, so what the round has reserved must cover either."""
        best = self._take_best(auction.order)
        if best and not self._cost_beyond_reserve(auction.order, *best):
            auction.spare = self._grant(step, auction, step.new_id(), *best)
            auction.spare_state = "used"

    def _take_best(self, order: Order) -> tuple[Seller, ScoredBid] | None:
        while self._heap:
            *_, seller, bid = heapq.heappop(self._heap)
            if self._market.room(seller, order.scope) > 0:
                return seller, bid
        return None

    def _grant(
        self, step: Step, auction: Auction, auction_id: str, seller: Seller, bid: ScoredBid
    ) -> Lease:
        market, order = self._market, auction.order
        # The k smallest of a heap lie in its first k levels.
        rivals = heapq.nsmallest(_RIVALS_KEPT, self._heap[: 2**_RIVALS_KEPT])
        lease = market.leases.grant(
            step, order, auction_id, seller, "execute", bid.price, alone=order.alone
        )
        market.count_run(order)
        market.turn += 1
        market.agent_turn[seller.name] = market.requester_turn[order.brief.requester] = market.turn
        tell_award(market, step, lease)
        awarded = Awarded(
            number=order.number,
            attempt=order.attempt,
            work=lease.work,
            bidders=len(self._heap) + 1,
            bids=[bid, *(rival[-1] for rival in rivals)],
            is_spare=auction.lease is not None,
        )
        step.send("ledger", awarded)
        step.log("debug", "awarded", task=order.brief.task, agent=seller.name)
        if seller.name in self._on_trial:
            record = market.records.put(market.record(seller.name, order.scope))
            record.begin_trial(step.now, market.tuning.lease_seconds)
        else:
            self._enter(seller, bid)
        return lease

    def _cost_beyond_reserve(self, order: Order, seller: Seller, bid: ScoredBid) -> int:
        """What the round could cost, if that is more than it has reserved, and otherwise 0."""
        if order.credits is None:
            return 0
        cost = self._most_it_could_cost(order, seller, bid)
        return cost if cost > order.credits else 0

    def _most_it_could_cost(self, order: Order, seller: Seller, bid: ScoredBid) -> int:
        """The run and its checks, should the draw pick the dearest verifiers."""
        if not order.verify.checks:
            return bid.price
        others = (price for owner, price in self._check_prices.items() if owner != seller.owner)
        dearest = heapq.nlargest(order.verify.min_verifiers, others)
        absent = order.verify.min_verifiers - len(dearest)
        return bid.price + sum(dearest) + absent * max(dearest, default=bid.price)

    def _enter(self, seller: Seller, bid: ScoredBid) -> None:
        busy = self._market.leases.held_by(seller.name)
        turn = self._market.agent_turn[seller.name]
        heapq.heappush(self._heap, (bid.expected_cost, busy, turn, seller.name, seller, bid))


def tell_award(market: Market, step: Step, lease: Lease) -> None:
    order = market.auctions[lease.task].order
    tell_work(market, step, order, lease, Award, feedback=order.feedback)


def give_back(market: Market, step: Step, auction: Auction, credits: int = 0) -> None:
    market.remove(auction)
    if credits:
        market.prices = None  # the agent that made it dear may be gone before the next look
    step.send(
        "ledger", Returned(number=auction.number, attempt=auction.order.attempt, credits=credits)
    )


def tell_of_prices(market: Market, step: Step) -> None:
    """The ledger remembers what a round costs, so it must hear when a dear agent has gone."""
    roster = market.roster
    if not roster.complete or market.priced_at_version == roster.version:
        return
    before, market.priced_at_version = market.prices, roster.version
    market.prices = {
        (agent, capability, quote.price, quote.review_price)
        for agent, presence in roster.online.items()
        for capability, quote in presence.offer.capabilities.items()
        if presence.offer.slots
    }
    if before != market.prices:
        step.send("ledger", PricesChanged())


def _check_prices(market: Market, order: Order) -> dict[str, int]:
    """The most that a verification by each owner would cost."""
    pay, steps = market.roster.pay_for_check, check_steps(order.verify)
    return {
        owner: max(sum(pay(order, seller, step) for step in steps) for seller in sellers)
        for owner, sellers in market.roster.panel(order).items()
    }
