"""Keeps a round within what the ledger has reserved for it, and asks for more when it must."""

from bidproof.market.messages import Granted, NeedsMore
from bidproof.runtime.core.step import Step
from bidproof_verifier.rules.votes import earlier_results, recomputations
from bidproof_verifier.state import Case, VerifierState


def is_funded(state: VerifierState, step: Step, case: Case) -> bool:
    """Whether all who are seated can be asked, and all who might be paid can be."""
    credits = runs = 0
    seats = [seat for seat in case.seats.values() if not seat.is_spared]
    any_may_win = case.order.verify.confidence is not None
    if case.credits is not None:
        agreeing = [answer for answer, agrees in recomputations(case) if agrees or any_may_win]
        earlier = [] if any_may_win else [vote for vote in earlier_results(case) if vote.agrees]
        owed = sum(answer.price for answer in (case.result, *agreeing, *case.reviews.values()))
        owed += sum(vote.price for vote in earlier) + sum(seat.price for seat in seats)
        credits = max(0, owed - case.credits)
    if case.runs_left is not None:
        runs = max(0, sum(not seat.lease for seat in seats) - case.runs_left)
    if (credits or runs) and not case.awaits_funds:
        state.cases.put(case).awaits_funds = True
        more = NeedsMore(number=case.number, attempt=case.order.attempt, credits=credits, runs=runs)
        step.send("ledger", more)
    return not (credits or runs)


def begin_run(state: VerifierState, case: Case) -> None:
    state.count_run(case.order)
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
