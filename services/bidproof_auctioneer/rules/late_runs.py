"""A run that takes far longer than others like it is also given to an agent that has room."""

import math

from bidproof.market.leases import Lease
from bidproof.market.messages import Granted, WantsSpare
from bidproof.runtime.core.step import Step
from bidproof_auctioneer.rules.awards import audience, award_spare
from bidproof_auctioneer.rules.ranking import Ranking
from bidproof_auctioneer.state import Auction, AuctioneerState

_LEAST_LATE_SECONDS = 1


def double_late_runs(state: AuctioneerState, step: Step) -> None:
    """Comes after the waiting tasks are handed out, so it takes only room that is left over."""
    if not state.looks_for_late_runs:
        return
    state.looks_for_late_runs = False
    full = set()
    for lease in list(state.leases.by_work.values()):
        auction, age = state.auctions[lease.task], step.now - lease.granted_at
        if age < _LEAST_LATE_SECONDS or auction.spare_state in ("asked", "used"):
            continue
        times = state.run_times[auction.order.scope]
        if auction.order.alone or not times.is_late(lease.agent, age):
            continue
        # One that is merely slow may have won by its price, and no dearer agent replaces it.
        most = math.inf if times.is_late_for_itself(lease.agent, age) else lease.price
        alike = (auction.terms, lease.agent, most)
        if alike not in full and not _double(state, step, auction, lease, most):
            full.add(alike)


def on_granted(state: AuctioneerState, step: Step, granted: Granted) -> None:
    auction = state.auctions.get(granted.number)
    if auction and (auction.order.attempt, auction.spare_state) == (granted.attempt, "asked"):
        auction.spare_state = "allowed"


def _double(state: AuctioneerState, step: Step, auction: Auction, late: Lease, most: float) -> bool:
    """False if no other agent has room. One that bids on each task has no price to go by."""
    order = auction.order
    if state.exposure.is_full(order.scope):
        return False
    others = [
        agent
        for agent in audience(state, auction, step.now)
        if agent.name != late.agent
        and not (agent.quote.ask or state.record(agent.name, order.scope).throttled)
        and (agent.quote.price or 0) <= most
        and state.room(agent, order.scope) > 0
    ]
    if others and order.runs is not None and auction.spare_state == "unused":
        auction.spare_state = "asked"
        step.send("ledger", WantsSpare(number=order.number, attempt=order.attempt))
    elif others:
        award_spare(state, step, auction, Ranking(state, order, others, sealed={}))
    return bool(others)
