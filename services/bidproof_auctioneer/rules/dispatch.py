"""Which task goes next: requesters take fair turns, and each sends its highest priority."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Hashable

from bidproof.runtime.internal import Order, Unwinnable
from bidproof.runtime.roster import may_win
from bidproof.runtime.rules import Step
from bidproof_auctioneer.rules.awarding import Ranking, audience
from bidproof_auctioneer.rules.bidding import announce
from bidproof_auctioneer.rules.market import Auction, Market, Place

_LONGEST_REST_SECONDS = 30


def dispatch(market: Market, step: Step) -> None:
    """Hand out waiting tasks until none is left that any agent has room for."""
    if not market.roster.complete:
        return
    fronts: defaultdict[str, list[tuple[Place, Hashable]]] = defaultdict(list)
    for terms in list(market.lines):
        if place := _front(market, terms):
            heapq.heappush(fronts[place.auction.order.brief.requester], (place, terms))
    rankings: dict[Hashable, Ranking] = {}
    bidding = Counter(auction.order.brief.requester for auction in market.open.values())
    while fronts:
        requester = min(
            fronts,
            key=lambda name: (market.running[name] + bidding[name], market.requester_turn[name]),
        )
        place, terms = heapq.heappop(fronts[requester])
        if _hand_out(market, step, place.auction, terms, rankings):
            bidding[requester] += place.auction.bidding is not None
            heapq.heappop(market.lines[terms])
            if next_place := _front(market, terms):
                heapq.heappush(fronts[requester], (next_place, terms))
        if not fronts[requester]:
            del fronts[requester]


def wake_rested(market: Market, step: Step) -> None:
    """Line up the tasks whose rest is over, or all of them if the agents have changed."""
    agents_changed = market.rested_at_version != market.roster.version
    market.rested_at_version = market.roster.version
    for auction in list(market.resting.values()):
        if agents_changed or step.now >= auction.rest_until:
            del market.resting[auction.number]
            auction.declined = frozenset()
            market.line_up(auction)


def _front(market: Market, terms: Hashable) -> Place | None:
    line = market.lines[terms]
    while line and market.auctions.get(line[0].auction.number) is not line[0].auction:
        heapq.heappop(line)
    if not line:
        del market.lines[terms]
    return line[0] if line else None


def _hand_out(
    market: Market, step: Step, auction: Auction, terms: Hashable, rankings: dict[Hashable, Ranking]
) -> bool:
    """Award, announce or rest the first task of a line. False means that the line must wait."""
    order = auction.order
    if message := _why_none_can_ever_win(market, order):
        market.remove(auction)
        step.send("ledger", Unwinnable(number=order.number, attempt=order.attempt, message=message))
        return True
    if step.now < order.not_before:
        market.rest(auction, order.not_before)
        return True
    if terms in rankings:
        return rankings[terms].award(step, auction, step.new_id())
    sellers = audience(market, auction, step.now)
    if not sellers:
        return _rest_if_refused(market, step, auction)
    rooms = {seller.name: market.room(seller, order.scope) for seller in sellers}
    if asked := [seller for seller in sellers if seller.quote.ask and rooms[seller.name] > 0]:
        capability = order.brief.capability
        already = sum(other.order.brief.capability == capability for other in market.open.values())
        if already >= sum(max(room, 0) for room in rooms.values()):
            return False
        announce(market, step, auction, asked)
        return True
    ranking = Ranking(market, order, sellers, sealed={})
    if not order.shunned:  # when a shunned agent may have a task differs from task to task
        rankings[terms] = ranking
    return ranking.award(step, auction, step.new_id())


def _why_none_can_ever_win(market: Market, order: Order) -> str | None:
    if (pinned := market.principals.get(order.agent or "")) and pinned.revoked:
        return f"only {pinned.name} may run it, and {pinned.name} was revoked"
    # In a first round, the only bar is to have seen the answers of an earlier revision.
    if order.barred and order.brief.round == 1:
        enrolled = (each for each in market.principals.values() if not each.revoked)
        if not any(may_win(agent, order) for agent in enrolled):
            return "every agent that could run it has seen its earlier answers; enrol another"
    return None


def _rest_if_refused(market: Market, step: Step, auction: Auction) -> bool:
    """Step aside if every agent that could have the task has passed on it or postponed it."""
    refusers = [seller.name for seller in market.roster.eligible(auction.order)]
    if not refusers:
        return False
    auction.rests += 1
    pause = min(market.tuning.backoff_seconds * 2 ** min(auction.rests, 16), _LONGEST_REST_SECONDS)
    returns = (
        step.now + pause if name in auction.declined else auction.order.shunned[name]
        for name in refusers
    )
    market.rest(auction, min(returns))
    return True
