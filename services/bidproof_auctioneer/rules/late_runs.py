"""A run that takes far longer than others like it is also given to an agent that has room."""

import math
from collections.abc import Hashable

from bidproof.market.messages import Granted, WantsSpare
from bidproof.runtime.core.step import Step
from bidproof_auctioneer.rules.awards import audience, award_spare, shared_ranking
from bidproof_auctioneer.rules.ranking import Ranking
from bidproof_auctioneer.state import Auction, AuctioneerState

_LEAST_LATE_SECONDS = 1


def double_late_runs(state: AuctioneerState, step: Step) -> None:
    """Comes after the waiting tasks are handed out, so it takes only room that is left over."""
    if not state.looks_for_late_runs:
        return
    state.looks_for_late_runs = False
    rankings: dict[Hashable, Ranking] = {}
    for lease in list(state.leases.by_work.values()):
        auction, age = state.auctions[lease.task], step.now - lease.granted_at
        if age < _LEAST_LATE_SECONDS or auction.spare_state in ("asked", "used"):
            continue
        times = state.run_times[auction.order.scope]
        if auction.order.alone or not times.is_late(lease.agent, age):
            continue
        # One that is merely slow may have won by its price, and no dearer agent replaces it.
        most = math.inf if times.is_late_for_itself(lease.agent, age) else lease.price
        ranked, left_out = auction, {lease.agent}
        if shared := shared_ranking(state, auction, step.now):
            ranked = auction.open_to_all()
            left_out |= shared.left_out_of(auction.order)
        if (alike := (ranked.terms, most, *ranked.order.gave_back.values())) not in rankings:
            rankings[alike] = _ranking_of_spares(state, step, ranked, most)
        with rankings[alike].without(left_out):
            _double(state, step, auction, rankings[alike])


def on_granted(state: AuctioneerState, step: Step, granted: Granted) -> None:
    auction = state.auctions.get(granted.number)
    if auction and (auction.order.attempt, auction.spare_state) == (granted.attempt, "asked"):
        auction.spare_state = "allowed"


def _ranking_of_spares(
    state: AuctioneerState, step: Step, auction: Auction, most: float
) -> Ranking:
    """An agent that bids on each task has no price to go by."""
    agents = [
        agent
        for agent in audience(state, auction, step.now)
        if not (agent.quote.ask or state.record(agent.name, auction.order.scope).throttled)
        and (agent.quote.price or 0) <= most
    ]
    return Ranking(state, auction.order, agents, sealed={})


def _double(state: AuctioneerState, step: Step, auction: Auction, ranking: Ranking) -> None:
    order = auction.order
    if not ranking.best():
        return
    if order.runs is not None and auction.spare_state == "unused":
        auction.spare_state = "asked"
        step.send("ledger", WantsSpare(number=order.number, attempt=order.attempt))
    else:
        award_spare(state, step, auction, ranking)
