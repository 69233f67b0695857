"""Which rule each command and message sets off, and what runs after every batch."""

from bidproof.market import assignment, dispute_messages, messages
from bidproof.market.answer_checks import unpacking
from bidproof.protocol.packs import Answers
from bidproof.protocol.work import FailureReport, Offer, Verdict
from bidproof.runtime.core import tokens
from bidproof.runtime.core.messages import Registered, TokenChanged
from bidproof.runtime.core.step import AGENTS, Command, Rules, Step
from bidproof_verifier.rules import (
    absence,
    budget,
    by_confidence,
    by_field,
    by_vote,
    failures,
    reputation,
    send_work,
    shortage,
    stragglers,
    verdicts,
)
from bidproof_verifier.state import VerifierState


def _on_resume(state: VerifierState, step: Step) -> None:
    assignment.on_resume(state, step)
    absence.resume(state, step)
    for case in state.cases.values():
        if case.lacking_since is not None:
            case.is_overdue = False
            case.lacking_since = step.now  # no verifier could have turned up while we were away


def _on_tick(state: VerifierState, step: Step) -> None:
    state.roster.sweep(step.now)
    state.best_owners.clear()
    absence.stop_expecting(state, step)
    failures.take_back(state, step, state.leases.expired(step.now))
    stragglers.relieve(state, step)
    shortage.revisit_lacking(state, step)
    reputation.publish_the_rest(state, step)


def _after_batch(state: VerifierState, step: Step) -> None:
    for case in list(state.to_evaluate.values()):
        state.lacking_verifiers.pop(case.number, None)
        case.awaited, case.why_stopped = [], ""
        verify = case.order.verify
        by_count = by_field.count if verify.compare.by_field else by_vote.count
        judge = by_confidence.weigh if verify.confidence else by_count
        if budget.could_pay_a_decision(state, step, case):
            judge(state, step, case)
    state.to_evaluate.clear()
    send_work.send_to_drawn(state, step)
    reputation.learn_what_is_due(state, step)
    reputation.publish_results(state, step)
    state.report_use(step)


RULES: Rules[VerifierState] = Rules(
    commands={
        "verdict": Command(Verdict, verdicts.on_verdict, AGENTS, signed=True),
        "verdicts": Command(Answers, unpacking(Verdict, verdicts.on_verdict), AGENTS),
        "offer": Command(Offer, verdicts.on_offer, AGENTS, silent=True),
        "failure": Command(FailureReport, verdicts.on_failure, AGENTS, silent=True),
    },
    messages={
        messages.Check: verdicts.on_check,
        messages.Recheck: verdicts.on_recheck,
        dispute_messages.Taught: reputation.on_taught,
        messages.Granted: budget.on_granted,
        messages.Closed: verdicts.on_closed,
        Registered: assignment.on_registered,
        TokenChanged: tokens.on_token,
    },
    questions={
        messages.WhyWaiting: shortage.why_waiting,
        messages.WhatIsHeld: assignment.what_is_held,
    },
    on_resume=_on_resume,
    on_tick=_on_tick,
    after_batch=_after_batch,
)
