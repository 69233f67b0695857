"""Who may have a task, and which of them gets it."""

from bidproof.market.assignment import tell_work
from bidproof.market.leases import Lease
from bidproof.market.messages import Awarded, Order, PricesChanged, Returned
from bidproof.market.roster import OnlineAgent
from bidproof.runtime.core.spans import Attributes, Span
from bidproof.runtime.core.step import Step
from bidproof_auctioneer.rules.ranking import Bidder, Ranking
from bidproof_auctioneer.state import Auction, AuctioneerState

_BIDS_KEPT = 8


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


def shared_ranking(state: AuctioneerState, auction: Auction, now: float) -> Ranking | None:
    """For a later attempt: that of the first ones, if it serves once some agents are left out.

    It does not where bids are sealed, or only an agent of last resort is left.
    """
    if not (auction.order.barred or auction.order.gave_back or auction.order.unable):
        return None
    usual = auction.open_to_all()
    if (terms := usual.terms) not in state.rankings:
        agents = audience(state, usual, now)
        if not agents or any(agent.quote.ask for agent in agents):
            return None
        state.rankings[terms] = Ranking(state, usual.order, agents, sealed={})
    ranking = state.rankings[terms]
    return ranking if ranking.has_regular_agent(ranking.left_out_of(auction.order)) else None


def award(
    state: AuctioneerState, step: Step, auction: Auction, ranking: Ranking, auction_id: str = ""
) -> bool:
    """Give the task to the best bidder that still has room, if any has."""
    if not (best := ranking.best()):
        return False
    if cost := _cost_beyond_reserve(auction.order, ranking, best):
        give_back(state, step, auction, cost)
    else:
        lease = _grant(state, step, auction, ranking, auction_id or step.new_id())
        state.start_run(auction, lease)
    return True


def award_spare(state: AuctioneerState, step: Step, auction: Auction, ranking: Ranking) -> None:
    """Only one of the two runs is paid, so what the round has reserved must cover either."""
    best = ranking.best()
    if best and not _cost_beyond_reserve(auction.order, ranking, best):
        auction.spare = _grant(state, step, auction, ranking, step.new_id())
        auction.spare_state = "used"


def _grant(
    state: AuctioneerState, step: Step, auction: Auction, ranking: Ranking, auction_id: str
) -> Lease:
    order, winner = auction.order, ranking.bidders[0]
    lease = state.leases.grant(
        step, order, auction_id, winner.agent, "execute", winner.bid.price, alone=order.alone
    )
    state.count_run(order, lease)
    state.turn += 1
    state.agent_turn[winner.name] = state.requester_turn[order.brief.requester] = state.turn
    tell_award(state, step, lease)
    awarded = Awarded(
        number=order.number,
        attempt=order.attempt,
        work=lease.work,
        bidders=len(ranking.bidders),
        bids=[bidder.bid for bidder in ranking.bidders[:_BIDS_KEPT]],
        is_spare=auction.lease is not None,
    )
    step.send("ledger", awarded)
    step.log("debug", "awarded", task=order.brief.task, agent=winner.name)
    _trace(step, auction, awarded)
    if winner.name in ranking.on_trial:
        record = state.changed_record(winner.name, order.scope)
        record.begin_trial(step.now, state.tuning.lease_seconds)
    ranking.note_award(winner)
    return lease


def _trace(step: Step, auction: Auction, awarded: Awarded) -> None:
    if (trace := auction.order.trace) and step.sampler:
        began_at = step.now if awarded.is_spare else max(auction.opened_at, trace.began_at)
        attributes: Attributes = {
            "bidproof.round": auction.order.brief.round,
            "bidproof.bidders": awarded.bidders,
            "bidproof.agent": awarded.bids[0].agent,
            "bidproof.price": awarded.bids[0].price,
        }
        step.spans.append(
            Span(
                "auction", trace.id, step.new_span_id(), trace.span, began_at, step.now, attributes
            )
        )


def _cost_beyond_reserve(order: Order, ranking: Ranking, bidder: Bidder) -> int:
    """What the round could cost, if that is more than it has reserved, and otherwise 0."""
    if order.credits is None:
        return 0
    cost = ranking.most_it_could_cost(bidder)
    return cost if cost > order.credits else 0


def tell_award(state: AuctioneerState, step: Step, lease: Lease) -> None:
    order = state.auctions[lease.task].order
    tell_work(state, step, order, lease, feedback=order.feedback)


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
