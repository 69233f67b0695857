"""What the auctioneer can tell a person: why a task waits, and who is in the market."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime

from bidproof.principals import Principal
from bidproof.runtime.internal import Order, Reasons, WhyWaiting, scope_of
from bidproof.runtime.prices import DEAREST_RATIO
from bidproof.runtime.roster import Seller, may_see
from bidproof.views import AgentView, CapabilityView, Reason
from bidproof_auctioneer.rules.awarding import audience
from bidproof_auctioneer.rules.market import Auction, Market
from bidproof_auctioneer.rules.record import Record

_TOO_DEAR = f"over {DEAREST_RATIO} times the usual price, which only a max_price allows"
_NOT_BARRED = "is left whose owner has not been rejected on it, or shown its answers"


def why_waiting(market: Market, now: float, question: WhyWaiting) -> Reasons:
    reasons, progress = {}, {}
    for auction in filter(None, map(market.auctions.get, question.numbers)):
        if not (lease := auction.lease):
            reasons[auction.number] = _reason(market, auction, now)
        elif (
            holder := market.roster.online.get(lease.agent)
        ) and lease.work in holder.offer.progress:
            progress[auction.number] = holder.offer.progress[lease.work]
    return Reasons(reasons=reasons, progress=progress)


def describe(market: Market, principal: Principal, requesters: Sequence[str]) -> AgentView:
    presence = market.roster.online.get(principal.name)
    capabilities = {
        capability: _describe_capability(market, principal, capability, requesters)
        for capability in principal.capabilities
    }
    return AgentView(
        principal=principal,
        online=presence is not None and presence.offer.slots > 0,
        slots=presence.offer.slots if presence else 0,
        held=len(presence.offer.awards) + len(presence.offer.verifications) if presence else 0,
        capabilities=capabilities,
    )


def _describe_capability(
    market: Market, agent: Principal, capability: str, requesters: Sequence[str]
) -> CapabilityView:
    """The counts are of all requesters. The rest is of the first that has used the agent."""
    seller = market.roster.sellers(capability).get(agent.name)
    keys = (f"{agent.name}/{scope_of(capability, name)}" for name in requesters)
    records = [market.records[key] for key in keys if key in market.records]
    shown = next((record for record in records if not record.is_blank), Record(""))
    points = trend.points if (trend := market.trends.get(shown.key)) else []
    return CapabilityView(
        score=agent.capabilities[capability],
        offered=seller is not None,
        price=seller.quote.price if seller and not seller.quote.ask else None,
        review_price=seller.quote.review_price if seller else None,
        accepted=sum(record.accepted for record in records),
        rejected=sum(record.rejected for record in records),
        failed=sum(record.failed for record in records),
        reliability=shown.reliability,
        trend=[(datetime.fromtimestamp(at, UTC), value) for at, value in points],
        throttled=shown.throttled,
    )


def _reason(market: Market, auction: Auction, now: float) -> Reason:
    order = auction.order
    capability = order.brief.capability
    if auction.bidding:
        awaited = ", ".join(sorted(auction.bidding.awaited)[:5])
        return _routine(f"waiting for sealed bids from {awaited}")
    if not market.roster.eligible(order):
        return _stuck(_why_nobody_may_win(market, order))
    if now < order.not_before:
        return _routine(f"backing off, as {order.last_failure}")
    sellers = audience(market, auction, now)
    if not sellers and auction.declined:
        too_much = _TOO_DEAR if order.brief.max_price is None else "above max_price"
        return _stuck(f"every agent for {capability} passed, stayed silent or bid {too_much}")
    if not sellers:
        return _routine(f"the agents for {capability} asked to be tried again later")
    if market.exposure.is_full(order.scope):
        return _routine(f"large results for {capability} wait to be checked first")
    for seller in sellers:
        if market.leases.room(seller) > 0 and market.room(seller, order.scope) <= 0:
            cap = market.exposure.cap(seller.owner, order.scope)
            return _routine(
                f"the agents of {seller.owner} may have {cap} unverified results for "
                f"{capability}, and wait for those to be checked"
            )
    return _routine(f"waiting for a free slot at an agent for {capability} ({len(sellers)} online)")


def _routine(text: str) -> Reason:
    return Reason(kind="routine", text=text)


def _stuck(text: str) -> Reason:
    return Reason(kind="stuck", text=text)


def _why_nobody_may_win(market: Market, order: Order) -> str:
    brief = order.brief
    capability = brief.capability
    sellers = [s for s in market.roster.sellers(capability).values() if s.quote.price is not None]
    if not sellers:
        return f"no agent that offers {capability} is online"
    conditions: list[tuple[Callable[[Seller], bool], str]] = [
        (lambda s: order.agent in (None, s.name), f"is named {order.agent}"),
        (lambda s: may_see(s.principal, order), f"is in the pool {order.pool}"),
        (
            lambda s: s.principal.capabilities[capability] >= brief.min_score,
            f"has the min_score of {brief.min_score:g}",
        ),
        (
            lambda s: s.owner not in order.barred,
            _NOT_BARRED,
        ),
    ]
    for holds, wording in conditions:
        if not (sellers := [seller for seller in sellers if holds(seller)]):
            return f"no online agent for {capability} {wording}"
    cheapest = min(seller.quote.price or 0 for seller in sellers)
    limit = _TOO_DEAR if brief.max_price is None else f"and max_price is {brief.max_price}"
    return f"the cheapest agent for {capability} asks {cheapest}, {limit}"
