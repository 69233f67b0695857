"""A run, from the ledger's order to the agent's result or its loss."""

from dataclasses import replace

from msgspec.structs import asdict

from bidproof.errors import BidproofError
from bidproof.market.answer_checks import inspect
from bidproof.market.leases import Lease, Lost
from bidproof.market.messages import (
    Abandoned,
    Closed,
    Delivered,
    Order,
    Recall,
    Reputation,
    ResultsSoFar,
    scope_of,
)
from bidproof.market.run_monitoring import RunOutcome
from bidproof.protocol.json_values import storable
from bidproof.protocol.replies import Done, Refusal
from bidproof.protocol.tasks import FailureClass
from bidproof.protocol.work import FailureReport, Offer, Result, Welcome
from bidproof.runtime.core.step import Request, Step
from bidproof_auctioneer.rules.agent_record import Record, Trend
from bidproof_auctioneer.rules.awards import give_back, tell_award
from bidproof_auctioneer.rules.unable import fail_if_hopeless
from bidproof_auctioneer.state import Auction, AuctioneerState


def on_order(state: AuctioneerState, step: Step, order: Order) -> None:
    if not fail_if_hopeless(state, step, order):
        state.line_up(state.auctions.put(Auction(order.number, order, opened_at=step.now)))


def on_recall(state: AuctioneerState, step: Step, recall: Recall) -> None:
    if (auction := state.auctions.get(recall.number)) and not auction.lease:
        give_back(state, step, auction)


def on_offer(state: AuctioneerState, step: Step, request: Request[Offer]) -> Welcome:
    agent, offer = request.sender.name, request.body
    state.roster.hear(agent, offer, step.now)
    state.changed_owners.add(request.sender.owner)
    lost, unheard = state.leases.heartbeat(step, agent, offer, offer.awards)
    take_back(state, step, lost)
    for lease in unheard:
        tell_award(state, step, lease)
    return Welcome(
        heartbeat_seconds=state.tuning.heartbeat_seconds,
        lease_seconds=state.tuning.lease_seconds,
        principal=request.sender,
        wants_model_calls=step.sampler is not None,
    )


def on_result(state: AuctioneerState, step: Step, request: Request[Result]) -> Done | Refusal:
    lease = state.leases.require(request.sender.name, request.body.work)
    auction = state.auctions[lease.task]
    result = inspect(state, auction.order, lease, request)
    outcome: RunOutcome = "invalid" if isinstance(result, BidproofError) else "answered"
    state.leases.release(step, lease, outcome, request.body)
    if isinstance(result, BidproofError):
        _abandon(state, step, lease, "invalid_output", storable(str(result)))
        return Refusal.of(result)

    if auction.lease and lease is auction.spare:
        state.leases.revoke(step, auction.lease)
        _note_undelivered(state, step, auction, auction.lease)
        state.start_run(auction, lease)
    elif auction.spare:
        state.leases.revoke(step, auction.spare)
    state.remove(auction)
    state.exposure.deliver(lease.task, len(request.raw))
    state.changed_record(lease.agent, auction.order.scope).note_run(delivered=True)
    if not result.reused:
        state.run_times[auction.order.scope].note(lease.agent, step.now - lease.granted_at)
    step.send("ledger", Delivered(number=lease.task, attempt=auction.order.attempt, result=result))
    return Done()


def on_failure(state: AuctioneerState, step: Step, request: Request[FailureReport]) -> Done | None:
    report = request.body
    if report.stage != "execution":
        return None
    lease = state.leases.require(request.sender.name, report.work)
    state.leases.release(step, lease, "given_back", report)
    auction = state.auctions[lease.task]
    # The ledger hears only of a run that ends the auction, so no other is known to be the first.
    is_first = not auction.spare and lease.agent not in auction.order.gave_back
    state.count_failure(auction.order, lease, report, is_first=is_first)
    _abandon(
        state,
        step,
        lease,
        report.failure_class,
        report.message,
        report.retry_after,
        cannot_do=report.cannot_do,
    )
    return Done()


def on_closed(state: AuctioneerState, step: Step, closed: Closed) -> None:
    if auction := state.auctions.get(closed.number):
        state.remove(auction)
        for lease in filter(None, (auction.lease, auction.spare)):
            state.leases.revoke(step, lease)
    stake = state.exposure.close(closed.number, succeeded=closed.accepted)
    if stake and closed.accepted is not None:
        record = state.changed_record(stake.agent, stake.scope)
        _note_outcome(state, step, record, is_success=closed.accepted)


def on_reputation(state: AuctioneerState, step: Step, reputation: Reputation) -> None:
    if reputation.requester is None:
        return  # from 0.1.0, and `ResultsSoFar` follows it
    scope = scope_of(reputation.capability, reputation.requester)
    record = state.changed_record(reputation.agent, scope)
    for accepted in reputation.judged:
        record.note_judged(accepted=accepted)
    record.accepted = max(0, record.accepted - reputation.withdrawn)
    if reliability := reputation.reliability:
        trend = state.trends.get(record.key) or Trend(record.key)
        if reliability != record.reliability and trend.is_due(step.now):
            state.trends.put(trend).add(step.now, reliability)
        record.reliability = reliability


def on_results_so_far(state: AuctioneerState, step: Step, counts: ResultsSoFar) -> None:
    state.records.put(
        replace(state.records.get(counts.key) or Record(counts.key), **asdict(counts))
    )


def forgive(state: AuctioneerState, step: Step) -> None:
    """Failures fade with time too, or an agent that wins no work could never live them down."""
    if step.now >= state.forgive_at:
        state.forgive_at = step.now + 60
        for record in state.records.values():
            if record.lately_failed:
                state.records.put(record).let_a_minute_pass()


def take_back(state: AuctioneerState, step: Step, lost: Lost) -> None:
    step.counted["lease_lost"] += len(lost)
    for lease, reason, crashed, is_in_doubt in lost:
        state.leases.revoke(step, lease, "lost")
        # What was lost while we were down too, as when a whole machine restarts, is nobody's fault.
        retry_after = 0 if is_in_doubt or not lease.witnessed else None
        _abandon(state, step, lease, "timeout", reason, retry_after, crashed=crashed)


def _abandon(
    state: AuctioneerState,
    step: Step,
    lease: Lease,
    failure_class: FailureClass,
    message: str,
    retry_after: float | None = None,
    *,
    crashed: bool = False,
    cannot_do: bool = False,
) -> None:
    """With `retry_after`, the task keeps its round. If a second run is under way, that goes on."""
    auction = state.auctions[lease.task]
    if lease.witnessed or retry_after is None:
        _note_undelivered(state, step, auction, lease).failed += crashed or retry_after is None
    if lease is auction.spare:
        auction.spare = None
        return
    state.exposure.close(lease.task, succeeded=None)
    if auction.spare:
        state.start_run(auction, auction.spare)
        return

    state.remove(auction)
    abandoned = Abandoned(
        number=lease.task,
        attempt=auction.order.attempt,
        agent=lease.agent,
        failure_class=failure_class,
        message=message,
        retry_after=retry_after,
        crashed=crashed and lease.witnessed,
        cannot_do=cannot_do,
    )
    step.send("ledger", abandoned)


def _note_undelivered(state: AuctioneerState, step: Step, auction: Auction, lease: Lease) -> Record:
    """Even work given back politely counts, or an agent could read inputs for nothing."""
    if lease is auction.lease:
        state.exposure.close(lease.task, succeeded=False)
    record = state.changed_record(lease.agent, auction.order.scope)
    record.note_run(delivered=False)
    _note_outcome(state, step, record, is_success=False)
    return record


def _note_outcome(state: AuctioneerState, step: Step, record: Record, *, is_success: bool) -> None:
    was_throttled = record.throttled
    if is_success:
        record.note_success()
    else:
        record.note_setback(step.now, state.tuning.lease_seconds)
    if record.throttled != was_throttled:
        state.rankings.clear()
