"""What the auctioneer can tell a person: why a task waits, and who is in the market."""

from collections.abc import Callable, Hashable, Sequence
from datetime import UTC, datetime

from bidproof.market.messages import Order, Reasons, WhyWaiting, scope_of
from bidproof.market.prices import DEAREST_RATIO
from bidproof.market.roster import OnlineAgent, may_see, why_stopped
from bidproof.protocol.principals import Principal
from bidproof.protocol.views import AgentView, CapabilityView, Reason
from bidproof_auctioneer.rules.agent_record import Record
from bidproof_auctioneer.rules.awards import audience
from bidproof_auctioneer.rules.unable import their_words
from bidproof_auctioneer.state import Auction, AuctioneerState

_TOO_DEAR = f"over {DEAREST_RATIO} times the usual price, which only a max_price allows"
_SHOWN_OF_A_QUOTE = {"version", "build", "is_first_build", "input_fields", "stopped"}
_NOT_BARRED = "is left whose owner has not been rejected on it, or shown its answers"


def why_waiting(state: AuctioneerState, now: float, question: WhyWaiting) -> Reasons:
    reasons, progress = {}, {}
    by_terms: dict[Hashable, Reason] = {}  # since finding one looks at every agent
    for auction in filter(None, map(state.auctions.get, question.numbers)):
        if not (lease := auction.lease):
            order = auction.order
            is_special = (
                auction.bidding or order.gave_back or order.unable or now < order.not_before
            )
            if (alike := auction.number if is_special else auction.terms) not in by_terms:
                by_terms[alike] = _reason(state, auction, now)
            reasons[auction.number] = by_terms[alike]
        elif (
            holder := state.roster.online.get(lease.agent)
        ) and lease.work in holder.offer.progress:
            progress[auction.number] = holder.offer.progress[lease.work]
    return Reasons(reasons=reasons, progress=progress)


def describe(state: AuctioneerState, principal: Principal, requesters: Sequence[str]) -> AgentView:
    presence = state.roster.online.get(principal.name)
    capabilities = {
        capability: _describe_capability(state, principal, capability, requesters)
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
    state: AuctioneerState, agent: Principal, capability: str, requesters: Sequence[str]
) -> CapabilityView:
    """The counts are of all requesters. The rest is of the first that has used the agent."""
    online = state.roster.offering(capability).get(agent.name)
    online = online or state.roster.offering(capability, stopped=True).get(agent.name)
    keys = (f"{agent.name}/{scope_of(capability, name)}" for name in requesters)
    records = [state.records[key] for key in keys if key in state.records]
    shown = next((record for record in records if not record.is_blank), Record(""))
    points = trend.points if (trend := state.trends.get(shown.key)) else []
    return CapabilityView(
        score=agent.capabilities[capability],
        offered=online is not None,
        price=online.quote.price if online and not online.quote.ask else None,
        review_price=online.quote.review_price if online else None,
        **(online.quote.model_dump(include=_SHOWN_OF_A_QUOTE) if online else {}),
        accepted=sum(record.accepted for record in records),
        rejected=sum(record.rejected for record in records),
        failed=sum(record.failed for record in records),
        reliability=shown.reliability,
        trend=[(datetime.fromtimestamp(at, UTC), value) for at, value in points],
        throttled=shown.throttled,
    )


def _reason(state: AuctioneerState, auction: Auction, now: float) -> Reason:
    order = auction.order
    capability = order.brief.capability
    if auction.bidding:
        awaited = ", ".join(sorted(auction.bidding.awaited)[:5])
        return _routine(f"waiting for sealed bids from {awaited}")
    if not state.roster.eligible(order):
        if stopped := state.roster.stopped_runners(order):
            return Reason(kind="stuck", text=why_stopped(stopped), stopped=True)
        if order.unable:
            return _stuck(f"no other agent for {capability} is online, and {their_words(order)}")
        return _stuck(_why_nobody_may_win(state, order))
    if now < order.not_before:
        return _routine(f"backing off, as {order.last_failure}")
    agents = audience(state, auction, now)
    if not agents and auction.declined:
        too_much = _TOO_DEAR if order.brief.max_price is None else "above max_price"
        return _stuck(f"every agent for {capability} passed, stayed silent or bid {too_much}")
    if not agents:
        why = f" ({order.last_failure})" if order.last_failure else ""
        return _routine(f"the agents for {capability} asked to be tried again later{why}")
    if state.exposure.is_full(order.scope):
        return _routine(f"large results for {capability} wait to be checked first")
    for agent in agents:
        if state.leases.room(agent) > 0 and state.room(agent, order.scope) <= 0:
            cap = state.exposure.cap(agent.owner, order.scope)
            return _routine(
                f"the agents of {agent.owner} may have {cap} unverified results for "
                f"{capability}, and wait for those to be checked"
            )
    return _routine(f"waiting for a free slot at an agent for {capability} ({len(agents)} online)")


def _routine(text: str) -> Reason:
    return Reason(kind="routine", text=text)


def _stuck(text: str) -> Reason:
    return Reason(kind="stuck", text=text)


def _why_nobody_may_win(state: AuctioneerState, order: Order) -> str:
    brief = order.brief
    capability = brief.capability
    agents = [s for s in state.roster.offering(capability).values() if s.quote.price is not None]
    if not agents:
        return f"no agent that offers {capability} is online"
    conditions: list[tuple[Callable[[OnlineAgent], bool], str]] = [
        (lambda s: order.agent in (None, s.name), f"is named {order.agent}"),
        (lambda s: s.name != order.reference, "is there but the reference"),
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
        if not (agents := [agent for agent in agents if holds(agent)]):
            return f"no online agent for {capability} {wording}"
    cheapest = min(agent.quote.price or 0 for agent in agents)
    limit = _TOO_DEAR if brief.max_price is None else f"and max_price is {brief.max_price}"
    return f"the cheapest agent for {capability} asks {cheapest}, {limit}"
