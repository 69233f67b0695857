"""A run, from the ledger's order to the agent's result or its loss."""

from bidproof.errors import BidproofError
from bidproof.replies import Done, Refusal
from bidproof.runtime.answers import inspect
from bidproof.runtime.internal import (
    Abandoned,
    Closed,
    Delivered,
    Order,
    Recall,
    Reputation,
    scope_of,
)
from bidproof.runtime.leases import Lease, Lost
from bidproof.runtime.rules import Request, Step
from bidproof.tasks import FailureClass
from bidproof.values import storable
from bidproof.work import FailureReport, Offer, Result, Welcome
from bidproof_auctioneer.rules.awarding import give_back, tell_award
from bidproof_auctioneer.rules.market import Auction, Market
from bidproof_auctioneer.rules.record import Record, Trend


def on_order(market: Market, step: Step, order: Order) -> None:
    market.line_up(market.auctions.put(Auction(order.number, order)))


def on_recall(market: Market, step: Step, recall: Recall) -> None:
    if (auction := market.auctions.get(recall.number)) and not auction.lease:
        give_back(market, step, auction)


def on_offer(market: Market, step: Step, request: Request[Offer]) -> Welcome:
    agent, offer = request.sender.name, request.body
    market.roster.hear(agent, offer, step.now)
    lost, unheard = market.leases.heartbeat(step, agent, offer, offer.awards)
    take_back(market, step, lost)
    for lease in unheard:
        tell_award(market, step, lease)
    return Welcome(
        heartbeat_seconds=market.tuning.heartbeat_seconds,
        lease_seconds=market.tuning.lease_seconds,
        principal=request.sender,
    )


def on_result(market: Market, step: Step, request: Request[Result]) -> Done | Refusal:
    lease = market.leases.require(request.sender.name, request.body.work)
    auction = market.auctions[lease.task]
    result = inspect(market, auction.order, lease, request)
    market.leases.release(lease)
    if isinstance(result, BidproofError):
        _abandon(market, step, lease, "invalid_output", storable(str(result)))
        return Refusal.of(result)

    if auction.lease and lease is auction.spare:
        market.leases.revoke(step, auction.lease)
        _note_undelivered(market, step, auction, auction.lease)
        market.start_run(auction, lease)
    elif auction.spare:
        market.leases.revoke(step, auction.spare)
    market.remove(auction)
    market.exposure.deliver(lease.task, len(request.raw))
    market.records.put(market.record(lease.agent, auction.order.scope)).note_run(delivered=True)
    market.run_times[auction.order.scope].note(lease.agent, step.now - lease.granted_at)
    step.send("ledger", Delivered(number=lease.task, attempt=auction.order.attempt, result=result))
    return Done()


def on_failure(market: Market, step: Step, request: Request[FailureReport]) -> Done | None:
    report = request.body
    if report.stage != "execution":
        return None
    lease = market.leases.require(request.sender.name, report.work)
    market.leases.release(lease)
    market.count_tokens(market.auctions[lease.task].order, lease, report.tokens)
    _abandon(market, step, lease, report.failure_class, report.message, report.retry_after)
    return Done()


def on_closed(market: Market, step: Step, closed: Closed) -> None:
    if auction := market.auctions.get(closed.number):
        market.remove(auction)
        for lease in filter(None, (auction.lease, auction.spare)):
            market.leases.revoke(step, lease)
    stake = market.exposure.close(closed.number, succeeded=closed.accepted)
    if stake and closed.accepted is not None:
        record = market.records.put(market.record(stake.agent, stake.scope))
        if closed.accepted:
            record.note_success()
        else:
            record.note_setback(step.now, market.tuning.lease_seconds)


def on_reputation(market: Market, step: Step, reputation: Reputation) -> None:
    if reputation.requester is None:
        return  # the verifier says it all again as it starts
    scope = scope_of(reputation.capability, reputation.requester)
    record = market.records.put(market.record(reputation.agent, scope))
    record.accepted, record.rejected = reputation.accepted, reputation.rejected
    trend = market.trends.get(record.key) or Trend(record.key)
    if reputation.reliability != record.reliability and trend.is_due(step.now):
        market.trends.put(trend).add(step.now, reputation.reliability)
    record.chance, record.reliability = reputation.chance, reputation.reliability


def forgive(market: Market, step: Step) -> None:
    """Failures fade with time too, or an agent that wins no work could never live them down."""
    if step.now >= market.forgive_at:
        market.forgive_at = step.now + 60
        for record in market.records.values():
            if record.lately_failed:
                market.records.put(record).let_a_minute_pass()


def take_back(market: Market, step: Step, lost: Lost) -> None:
    step.counted["lease_lost"] += len(lost)
    for lease, reason, crashed, is_in_doubt in lost:
        market.leases.revoke(step, lease)
        # What was lost while we were down too, as when a whole machine restarts, is nobody's fault.
        retry_after = 0 if is_in_doubt or not lease.witnessed else None
        _abandon(market, step, lease, "timeout", reason, retry_after, crashed=crashed)


def _abandon(
    market: Market,
    step: Step,
    lease: Lease,
    failure_class: FailureClass,
    message: str,
    retry_after: float | None = None,
    *,
    crashed: bool = False,
) -> None:
    """With `retry_after`, the task keeps its round. If a second run is under way, that goes on."""
    auction = market.auctions[lease.task]
    if lease.witnessed or retry_after is None:
        _note_undelivered(market, step, auction, lease).failed += crashed or retry_after is None
    if lease is auction.spare:
        auction.spare = None
        return
    market.exposure.close(lease.task, succeeded=None)
    if auction.spare:
        market.start_run(auction, auction.spare)
        return

    market.remove(auction)
    abandoned = Abandoned(
        number=lease.task,
        attempt=auction.order.attempt,
        agent=lease.agent,
        failure_class=failure_class,
        message=message,
        retry_after=retry_after,
        crashed=crashed and lease.witnessed,
    )
    step.send("ledger", abandoned)


def _note_undelivered(market: Market, step: Step, auction: Auction, lease: Lease) -> Record:
    """Even work given back politely counts, or an agent could read inputs for nothing."""
    if lease is auction.lease:
        market.exposure.close(lease.task, succeeded=False)
    record = market.records.put(market.record(lease.agent, auction.order.scope))
    record.note_run(delivered=False)
    record.note_setback(step.now, market.tuning.lease_seconds)
    return record
