"""Which rule each command and message sets off, and what runs after every batch."""

from bidproof.market import assignment, messages
from bidproof.market.answer_checks import unpacking
from bidproof.protocol.packs import Answers
from bidproof.protocol.work import Bid, FailureReport, Offer, Result
from bidproof.runtime.core import tokens
from bidproof.runtime.core.messages import Registered, TokenChanged
from bidproof.runtime.core.step import AGENTS, Command, Rules, Step
from bidproof_auctioneer.rules import awards, dispatch, late_runs, runs, sealed_bids, status
from bidproof_auctioneer.state import AuctioneerState


def _on_tick(state: AuctioneerState, step: Step) -> None:
    state.roster.sweep(step.now)
    runs.take_back(state, step, state.leases.expired(step.now))
    runs.forgive(state, step)
    sealed_bids.close_overdue(state, step)
    dispatch.wake_rested(state, step)
    awards.tell_of_prices(state, step)
    state.looks_for_late_runs = True
    state.rankings.clear()


def _after_batch(state: AuctioneerState, step: Step) -> None:
    dispatch.dispatch(state, step)
    late_runs.double_late_runs(state, step)
    state.report_use(step)


RULES: Rules[AuctioneerState] = Rules(
    commands={
        "offer": Command(Offer, runs.on_offer, AGENTS),
        "bid": Command(Bid, sealed_bids.on_bid, AGENTS),
        "result": Command(Result, runs.on_result, AGENTS, signed=True),
        "results": Command(Answers, unpacking(Result, runs.on_result), AGENTS),
        "failure": Command(FailureReport, runs.on_failure, AGENTS),
    },
    messages={
        messages.Order: runs.on_order,
        messages.Recall: runs.on_recall,
        messages.Granted: late_runs.on_granted,
        messages.Closed: runs.on_closed,
        messages.Reputation: runs.on_reputation,
        messages.ResultsSoFar: runs.on_results_so_far,
        Registered: assignment.on_registered,
        TokenChanged: tokens.on_token,
    },
    questions={
        messages.WhyWaiting: status.why_waiting,
        messages.WhatIsHeld: assignment.what_is_held,
    },
    on_resume=assignment.on_resume,
    on_tick=_on_tick,
    after_batch=_after_batch,
)
