"""A run that takes far longer than others like it is also given to an agent that has room."""

from collections import deque

from bidproof.runtime.internal import Granted, WantsSpare
from bidproof.runtime.leases import Lease
from bidproof.runtime.rules import Step
from bidproof_auctioneer.rules.awarding import Ranking, audience
from bidproof_auctioneer.rules.market import Auction, Market

_RUNS_KEPT = 64
_RUNS_TO_JUDGE_BY = 3
# A run is late at twice the time within which nine in ten are done.
_LATE_RATIO = 2
_LEAST_LATE_SECONDS = 1


def note_delivery(market: Market, step: Step, auction: Auction, lease: Lease) -> None:
    times = market.run_seconds.setdefault(auction.order.scope, deque(maxlen=_RUNS_KEPT))
    times.append(step.now - lease.granted_at)


def double_late_runs(market: Market, step: Step) -> None:
    """Comes after the waiting tasks are handed out, so it takes only room that is left over."""
    if not market.looks_for_late_runs:
        return
    market.looks_for_late_runs = False
    late_after: dict[str, float] = {}
    full = set()
    for lease in list(market.leases.by_work.values()):
        if (age := step.now - lease.granted_at) < _LEAST_LATE_SECONDS:
            continue
        auction = market.auctions[lease.task]
        order = auction.order
        if auction.spare_state in ("asked", "used") or order.alone:
            continue
        if order.scope not in late_after:
            late_after[order.scope] = _late_after(market, order.scope)
        alike = (auction.terms, lease.agent)
        is_late = age > late_after[order.scope] and alike not in full
        if is_late and not _double(market, step, auction, lease):
            full.add(alike)


def on_granted(market: Market, step: Step, granted: Granted) -> None:
    auction = market.auctions.get(granted.number)
    if auction and (auction.order.attempt, auction.spare_state) == (granted.attempt, "asked"):
        auction.spare_state = "allowed"


def _late_after(market: Market, scope: str) -> float:
    times = sorted(market.run_seconds.get(scope, ()))
    if len(times) < _RUNS_TO_JUDGE_BY:
        return float("inf")
    return _LATE_RATIO * times[(len(times) - 1) * 9 // 10]


def _double(market: Market, step: Step, auction: Auction, late: Lease) -> bool:
    """False if no other agent has room. One that bids on each task has no price to go by."""
    order = auction.order
    others = [
        seller
        for seller in audience(market, auction, step.now)
        if seller.name != late.agent
        and not (seller.quote.ask or market.record(seller.name, order.scope).throttled)
        and market.room(seller, order.scope) > 0
    ]
    if others and order.runs is not None and auction.spare_state == "unused":
        auction.spare_state = "asked"
        step.send("ledger", WantsSpare(number=order.number, attempt=order.attempt))
    elif others:
        Ranking(market, order, others, sealed={}).award_spare(step, auction)
    return bool(others)
