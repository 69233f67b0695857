"""Keeps a round within what the ledger has reserved for it, and asks for more when it must."""

from bidproof.market.leases import Lease
from bidproof.market.messages import Granted, NeedsMore, SignedAnswer
from bidproof.market.prices import dearest_decision
from bidproof.runtime.core.step import Step
from bidproof_verifier.rules.votes import earlier_results, recomputations
from bidproof_verifier.state import Case, VerifierState


def is_funded(state: VerifierState, step: Step, case: Case) -> bool:
    """Whether all who are seated can be asked, and all who might be paid can be."""
    if case.credits is None and case.runs_left is None:
        return True
    credits = runs = 0
    seats = [seat for seat in case.seats.values() if not seat.is_spared]
    any_may_win = case.order.verify.confidence is not None or case.order.verify.compare.by_field
    if case.credits is not None:
        agreeing = [answer for answer, agrees in recomputations(case) if agrees or any_may_win]
        earlier = [] if any_may_win else [vote for vote in earlier_results(case) if vote.agrees]
        owed = sum(answer.price for answer in (case.result, *agreeing, *case.reviews.values()))
        owed += sum(vote.price for vote in earlier) + sum(seat.price for seat in seats)
        credits = max(
            0, owed - case.credits, _short_of_a_decision(case, sum(s.price for s in seats))
        )
    if case.runs_left is not None:
        runs = max(0, sum(not seat.lease for seat in seats) - case.runs_left)
    return _has(state, step, case, credits, runs)


def could_pay_a_decision(state: VerifierState, step: Step, case: Case) -> bool:
    """A round may end in dispute at any time, and a person's choice must never wait for money."""
    return case.credits is None or _has(state, step, case, _short_of_a_decision(case, 0), 0)


def note_dropped(case: Case, result: SignedAnswer) -> None:
    if case.order.verify.recomputes:
        case.dropped_credits += result.price
    else:  # only the chosen one is paid
        case.dropped_credits = max(case.dropped_credits, result.price)


def _short_of_a_decision(case: Case, still_to_come: int) -> int:
    verify = case.order.verify
    # A known answer decides as a person would, and those who gave it are paid.
    if case.credits is None or (verify.on_dispute == "fail" and case.expected is None):
        return 0
    left = case.credits - still_to_come - sum(review.price for review in case.reviews.values())
    answers, dropped = case.answers.values(), case.dropped_credits
    if dropped + sum(answer.price for answer in answers) <= left:
        return 0
    dearest = dearest_decision(verify, answers)
    return max(0, (dearest + dropped if verify.recomputes else max(dearest, dropped)) - left)


def _has(state: VerifierState, step: Step, case: Case, credits: int, runs: int) -> bool:
    """Whether nothing is lacking. What is lacking is asked for."""
    if (credits or runs) and not case.awaits_funds:
        state.cases.put(case).awaits_funds = True
        more = NeedsMore(number=case.number, attempt=case.order.attempt, credits=credits, runs=runs)
        step.send("ledger", more)
    return not (credits or runs)


def begin_run(state: VerifierState, case: Case, lease: Lease) -> None:
    state.count_run(case.order, lease)
    if case.runs_left is not None:
        state.cases.put(case).runs_left = case.runs_left - 1


def on_granted(state: VerifierState, step: Step, granted: Granted) -> None:
    case = state.cases.get(granted.number)
    if not (case and case.is_open and case.order.attempt == granted.attempt):
        return
    state.to_evaluate[case.number] = state.cases.put(case)
    case.awaits_funds = False
    if case.credits is not None:
        case.credits += granted.credits
    if case.runs_left is not None:
        case.runs_left += granted.runs
