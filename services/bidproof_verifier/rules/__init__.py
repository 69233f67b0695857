"""The verifier's rules, by what sets each off."""

from bidproof.packs import Answers
from bidproof.runtime import disputes, hiring, internal, tokens
from bidproof.runtime.answers import unpacking
from bidproof.runtime.rules import AGENTS, Command, Rules, Step
from bidproof.work import FailureReport, Offer, Verdict
from bidproof_verifier.rules import (
    absence,
    asking,
    counting,
    failures,
    funding,
    reputation,
    stragglers,
    verdicts,
    waiting,
    weighing,
)
from bidproof_verifier.rules.court import Court


def _on_resume(court: Court, step: Step) -> None:
    hiring.on_resume(court, step)
    absence.resume(court, step)
    for case in court.cases.values():
        if case.starved_since is not None:
            case.is_overdue = False
            case.starved_since = step.now  # no verifier could have turned up while we were away


def _on_tick(court: Court, step: Step) -> None:
    court.roster.sweep(step.now)
    absence.stop_expecting(court, step)
    failures.take_back(court, step, court.leases.expired(step.now))
    stragglers.relieve(court, step)
    waiting.stir_starved(court, step)
    reputation.publish_the_rest(court, step)


def _after_batch(court: Court, step: Step) -> None:
    for case in list(court.stirred.values()):
        court.starved.pop(case.number, None)
        case.awaited = []
        (weighing.weigh if case.order.verify.confidence else counting.count)(court, step, case)
    court.stirred.clear()
    asking.ask_summoned(court, step)
    reputation.learn_what_is_due(court, step)
    reputation.publish_results(court, step)
    court.report_use(step)


RULES: Rules[Court] = Rules(
    commands={
        "verdict": Command(Verdict, verdicts.on_verdict, AGENTS, signed=True),
        "verdicts": Command(Answers, unpacking(Verdict, verdicts.on_verdict), AGENTS),
        "offer": Command(Offer, verdicts.on_offer, AGENTS, overheard=True),
        "failure": Command(FailureReport, verdicts.on_failure, AGENTS, overheard=True),
    },
    messages={
        internal.Check: verdicts.on_check,
        internal.Recheck: verdicts.on_recheck,
        disputes.Taught: reputation.on_taught,
        internal.Granted: funding.on_granted,
        internal.Closed: verdicts.on_closed,
        internal.Registered: hiring.on_registered,
        internal.TokenChanged: tokens.on_token,
    },
    questions={
        internal.WhyWaiting: waiting.why_waiting,
        internal.WhatIsHeld: hiring.what_is_held,
    },
    on_resume=_on_resume,
    on_tick=_on_tick,
    after_batch=_after_batch,
)
