"""Which task goes next: requesters take fair turns, and each sends its highest priority."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Hashable

from bidproof.market.messages import Order, Unwinnable
from bidproof.market.roster import may_win
from bidproof.runtime.core.step import Step
from bidproof_auctioneer.rules.awards import audience, award, shared_ranking
from bidproof_auctioneer.rules.ranking import Ranking
from bidproof_auctioneer.rules.sealed_bids import announce
from bidproof_auctioneer.rules.unable import wait_for_others
from bidproof_auctioneer.state import Auction, AuctioneerState, Place

_LONGEST_REST_SECONDS = 30


def dispatch(state: AuctioneerState, step: Step) -> None:
    """Hand out waiting tasks until none is left that any agent has room for."""
    _update_rankings(state)
    if not state.roster.complete:
        return
    fronts: defaultdict[str, list[tuple[Place, Hashable]]] = defaultdict(list)
    for terms in list(state.lines):
        if place := _front(state, terms):
            heapq.heappush(fronts[place.auction.order.brief.requester], (place, terms))
    rankings: dict[Hashable, Ranking] = {}  # those that are good for this batch only
    bidding = Counter(auction.order.brief.requester for auction in state.open.values())
    while fronts:
        requester = min(
            fronts,
            key=lambda name: (state.running[name] + bidding[name], state.requester_turn[name]),
        )
        place, terms = heapq.heappop(fronts[requester])
        if _hand_out(state, step, place.auction, terms, rankings):
            bidding[requester] += place.auction.bidding is not None
            heapq.heappop(state.lines[terms])
            if next_place := _front(state, terms):
                heapq.heappush(fronts[requester], (next_place, terms))
        if not fronts[requester]:
            del fronts[requester]


def wake_rested(state: AuctioneerState, step: Step) -> None:
    """Line up the tasks whose rest is over, or all of them if the agents have changed."""
    agents_changed = state.rested_at_version != state.roster.version
    state.rested_at_version = state.roster.version
    for auction in list(state.resting.values()):
        if agents_changed or step.now >= auction.rest_until:
            del state.resting[auction.number]
            auction.declined = frozenset()
            state.line_up(auction)


def _update_rankings(state: AuctioneerState) -> None:
    if state.ranked_at_version != state.roster.version:
        state.ranked_at_version = state.roster.version
        state.rankings.clear()
    for ranking in state.rankings.values():
        ranking.update(state.changed_owners)
    state.changed_owners.clear()


def _front(state: AuctioneerState, terms: Hashable) -> Place | None:
    line = state.lines[terms]
    while line and state.auctions.get(line[0].number) is not line[0].auction:
        heapq.heappop(line)
    if not line:
        del state.lines[terms]
    return line[0] if line else None


def _hand_out(
    state: AuctioneerState,
    step: Step,
    auction: Auction,
    terms: Hashable,
    rankings: dict[Hashable, Ranking],
) -> bool:
    """Award, announce or rest the first task of a line. False means that the line must wait."""
    order = auction.order
    if wait_for_others(state, step, auction):
        return True
    if message := _why_none_can_ever_win(state, order):
        state.remove(auction)
        step.send("ledger", Unwinnable(number=order.number, attempt=order.attempt, message=message))
        return True
    if step.now < order.not_before:
        state.rest(auction, order.not_before)
        return True
    if ranking := state.rankings.get(terms) or rankings.get(terms):
        return award(state, step, auction, ranking)
    if shared := shared_ranking(state, auction, step.now):
        with shared.without(shared.left_out_of(order)):
            return award(state, step, auction, shared)
    agents = audience(state, auction, step.now)
    if not agents:
        return _rest_if_refused(state, step, auction)
    if state.exposure.is_full(order.scope):
        return False
    rooms = {agent.name: state.room(agent, order.scope) for agent in agents}
    if asked := [agent for agent in agents if agent.quote.ask and rooms[agent.name] > 0]:
        capability = order.brief.capability
        already = sum(other.order.brief.capability == capability for other in state.open.values())
        if already >= sum(max(room, 0) for room in rooms.values()):
            return False
        announce(state, step, auction, asked)
        return True
    ranking = Ranking(state, order, agents, sealed={})
    if not order.gave_back:  # when a shunned agent may have a task differs from task to task
        has_sealed_bids = any(agent.quote.ask for agent in agents)
        (rankings if has_sealed_bids else state.rankings)[terms] = ranking
    return award(state, step, auction, ranking)


def _why_none_can_ever_win(state: AuctioneerState, order: Order) -> str | None:
    if (pinned := state.principals.get(order.agent or "")) and pinned.revoked:
        return f"only {pinned.name} may run it, and {pinned.name} was revoked"
    # In a first round, the only bar is to have seen the answers of an earlier revision.
    if order.barred and order.brief.round == 1 and not order.unable:
        enrolled = (each for each in state.principals.values() if not each.revoked)
        if not any(may_win(agent, order) for agent in enrolled):
            return "every agent that could run it has seen its earlier answers; enrol another"
    return None


def _rest_if_refused(state: AuctioneerState, step: Step, auction: Auction) -> bool:
    """Step aside if every agent that could have the task has passed on it or postponed it."""
    refusers = [agent.name for agent in state.roster.eligible(auction.order)]
    if not refusers:
        return False
    auction.rests += 1
    pause = min(state.tuning.backoff_seconds * 2 ** min(auction.rests, 16), _LONGEST_REST_SECONDS)
    returns = (
        step.now + pause if name in auction.declined else auction.order.gave_back[name]
        for name in refusers
    )
    state.rest(auction, min(returns))
    return True
