"""The auctioneer's rules, by what sets each off."""

from bidproof.packs import Answers
from bidproof.runtime import hiring, internal, tokens
from bidproof.runtime.answers import unpacking
from bidproof.runtime.rules import AGENTS, Command, Rules, Step
from bidproof.work import Bid, FailureReport, Offer, Result
from bidproof_auctioneer.rules import awarding, bidding, dispatch, explaining, late_runs, runs
from bidproof_auctioneer.rules.market import Market


def _on_tick(market: Market, step: Step) -> None:
    market.roster.sweep(step.now)
    runs.take_back(market, step, market.leases.expired(step.now))
    runs.forgive(market, step)
    bidding.close_overdue(market, step)
    dispatch.wake_rested(market, step)
    awarding.tell_of_prices(market, step)
    market.looks_for_late_runs = True


def _after_batch(market: Market, step: Step) -> None:
    dispatch.dispatch(market, step)
    late_runs.double_late_runs(market, step)
    market.report_use(step)


RULES: Rules[Market] = Rules(
    commands={
        "offer": Command(Offer, runs.on_offer, AGENTS),
        "bid": Command(Bid, bidding.on_bid, AGENTS),
        "result": Command(Result, runs.on_result, AGENTS, signed=True),
        "results": Command(Answers, unpacking(Result, runs.on_result), AGENTS),
        "failure": Command(FailureReport, runs.on_failure, AGENTS),
    },
    messages={
        internal.Order: runs.on_order,
        internal.Recall: runs.on_recall,
        internal.Granted: late_runs.on_granted,
        internal.Closed: runs.on_closed,
        internal.Reputation: runs.on_reputation,
        internal.Registered: hiring.on_registered,
        internal.TokenChanged: tokens.on_token,
    },
    questions={
        internal.WhyWaiting: explaining.why_waiting,
        internal.WhatIsHeld: hiring.what_is_held,
    },
    on_resume=hiring.on_resume,
    on_tick=_on_tick,
    after_batch=_after_batch,
)
