"""A run that takes far longer than others like it is also given to an agent that has room."""

import math

from bidproof.runtime.internal import Granted, WantsSpare
from bidproof.runtime.leases import Lease
from bidproof.runtime.rules import Step
from bidproof_auctioneer.rules.awarding import Ranking, audience
from bidproof_auctioneer.rules.market import Auction, Market

_LEAST_LATE_SECONDS = 1


def double_late_runs(market: Market, step: Step) -> None:
    """Comes after the waiting tasks are handed out, so it takes only room that is left over."""
    if not market.looks_for_late_runs:
        return
    market.looks_for_late_runs = False
    full = set()
    for lease in list(market.leases.by_work.values()):
        auction, age = market.auctions[lease.task], step.now - lease.granted_at
        if age < _LEAST_LATE_SECONDS or auction.spare_state in ("asked", "used"):
            continue
        times = market.run_times[auction.order.scope]
        if auction.order.alone or not times.is_late(lease.agent, age):
            continue
        # One that is merely slow may have won by its price, and no dearer agent replaces it.
        most = math.inf if times.is_late_for_itself(lease.agent, age) else lease.price
        alike = (auction.terms, lease.agent, most)
        if alike not in full and not _double(market, step, auction, lease, most):
            full.add(alike)


def on_granted(market: Market, step: Step, granted: Granted) -> None:
    auction = market.auctions.get(granted.number)
    if auction and (auction.order.attempt, auction.spare_state) == (granted.attempt, "asked"):
        auction.spare_state = "allowed"


def _double(market: Market, step: Step, auction: Auction, late: Lease, most: float) -> bool:
    """False if no other agent has room. One that bids on each task has no price to go by."""
    order = auction.order
    others = [
        seller
        for seller in audience(market, auction, step.now)
        if seller.name != late.agent
        and not (seller.quote.ask or market.record(seller.name, order.scope).throttled)
        and (seller.quote.price or 0) <= most
        and market.room(seller, order.scope) > 0
    ]
    if others and order.runs is not None and auction.spare_state == "unused":
        auction.spare_state = "asked"
        step.send("ledger", WantsSpare(number=order.number, attempt=order.attempt))
    elif others:
        Ranking(market, order, others, sealed={}).award_spare(step, auction)
    return bool(others)
