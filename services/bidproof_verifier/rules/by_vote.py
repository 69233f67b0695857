"""The voting rule at work: draws the verifiers that `consensus` asks for, and concludes."""

from bidproof.protocol import consensus
from bidproof.runtime.core.step import Step
from bidproof_verifier.rules import next_round
from bidproof_verifier.rules.absence import absent_rivals, absent_verifiers
from bidproof_verifier.rules.budget import is_funded
from bidproof_verifier.rules.draw import (
    candidates,
    draw,
    draw_up_to,
    has_lost_its_reviewers,
    seat_reviews_owed,
    unheard,
)
from bidproof_verifier.rules.failures import note_acceptance
from bidproof_verifier.rules.outcome import UNEXPECTED, conclude
from bidproof_verifier.rules.reputation import doubts_known_answer, note_result
from bidproof_verifier.rules.shortage import (
    class_of_lack,
    note_seated,
    wait_for_absent,
    wait_for_verifiers,
)
from bidproof_verifier.rules.stragglers import spare_the_slow
from bidproof_verifier.rules.votes import ballot_of, earlier_results
from bidproof_verifier.state import Case, VerifierState

# After this many, cheap bidders could use up the rounds on answers that are outvoted already.
_OPEN_ROUNDS = 2


def count(state: VerifierState, step: Step, case: Case) -> None:
    verify = case.order.verify
    if verify.method == "both":
        seat_reviews_owed(state, step, case)
    ballot = ballot_of(case)
    judged = consensus.judge(ballot, verify, can_draw=True)

    if judged != "consensus" and not state.roster.complete:
        # After a start, a draw among only the first agents to report would not be fair.
        state.lacking_verifiers[case.number] = case
    elif judged == "draw" and _cannot_be_reviewed(state, step, case):
        message = f"its reviewers fail on the result of {case.result.agent} ({case.last_failure})"
        _reject(state, step, case, message, refuted=bool(case.exhausted))
    elif len(ballot) < verify.min_verifiers:
        _fill_seats(state, step, case, verify.min_verifiers - len(ballot))
    elif case.seats:
        pass  # all who were asked are heard
    elif judged in ("draw", "tie") and not unheard(state, case):
        _settle_with_nobody_left(state, step, case, ballot, may_wait=judged == "draw")
    elif judged == "draw":
        draw(state, step, case)
        note_seated(state, step, case)
    else:
        _end_round(state, step, case, ballot, judged)
    spare_the_slow(state, step, case)


def _cannot_be_reviewed(state: VerifierState, step: Step, case: Case) -> bool:
    """Whether only new reviewers are left, after too many have failed on this result."""
    if case.seats or not has_lost_its_reviewers(case):
        return False
    return bool(unheard(state, case)) and not candidates(state, step, case)


def _fill_seats(state: VerifierState, step: Step, case: Case, wanted: int) -> None:
    if draw_up_to(state, step, case, wanted):
        note_seated(state, step, case)
    elif _hear_earlier_executors(state, case):
        count(state, step, case)
    elif case.order.barred and case.verdicts and not (case.seats or case.failures):
        # Earlier rounds have used up the owners, so only one that is away could still help.
        if not wait_for_absent(state, step, case, absent_verifiers(state, case)):
            message = f"too few owners are left to check the result of {case.result.agent}"
            _reject(state, step, case, message, refuted=False)
    elif lacking := wait_for_verifiers(state, step, case):
        conclude(state, step, case, "disputed", failure_class=class_of_lack(case), message=lacking)


def _settle_with_nobody_left(
    state: VerifierState, step: Step, case: Case, ballot: list[int], *, may_wait: bool
) -> None:
    absent = absent_verifiers(state, case) if may_wait else []
    at_best = [*ballot, *[consensus.FOR] * len(absent)]
    could_pass = consensus.judge(at_best, case.order.verify, can_draw=False) == "consensus"
    if could_pass and wait_for_absent(state, step, case, absent):
        return
    if _hear_earlier_executors(state, case):
        count(state, step, case)
    else:
        judged = consensus.judge(ballot, case.order.verify, can_draw=False)
        _end_round(state, step, case, ballot, judged)


def _hear_earlier_executors(state: VerifierState, case: Case) -> bool:
    """With nobody left to draw, a rejected result counts against this one, and never for it.

    Under `both`, the owner of one that agrees may still review.
    """
    reviews = case.order.verify.reviews
    heard = [vote.owner for vote in earlier_results(case) if reviews or not vote.agrees]
    if heard:
        state.cases.put(case).drawn += heard
    return bool(heard)


def _end_round(
    state: VerifierState, step: Step, case: Case, ballot: list[int], judged: consensus.Judgement
) -> None:
    if judged not in consensus.ACCEPTING:
        agreeing = ballot.count(consensus.FOR)
        message = f"{agreeing} of {len(ballot)} verifiers agreed with {case.result.agent}"
        _reject(state, step, case, message, refuted=judged == "fail")
    elif not next_round.is_as_expected(case, case.result):
        _reject(state, step, case, UNEXPECTED, refuted=not doubts_known_answer(state, case))
    elif is_funded(state, step, case):
        note_result(state, case, accepted=True)
        note_acceptance(state, step, case)
        conclude(state, step, case, "accepted", basis=judged)


def _reject(state: VerifierState, step: Step, case: Case, message: str, *, refuted: bool) -> None:
    has_hope = next_round.another_round_could_pass(state, case)
    if not (has_hope or case.order.is_last_round or case.expected is not None):
        absent = absent_rivals(state, case)
        if next_round.other_possible_winners(state, case):
            absent += absent_verifiers(state, case)
        if wait_for_absent(state, step, case, absent):
            return
    if case.expected is not None and not case.order.verify.reviews:
        refuted = refuted and not next_round.is_as_expected(case, case.result)
    if refuted:
        note_result(state, case, accepted=False)
    if has_hope:
        is_open = len(case.results) < _OPEN_ROUNDS or case.order.verify.reviews
        favoured = [] if is_open else next_round.verifiers_that_could_pass(state, case)
        conclude(state, step, case, "rejected", message=message, refuted=refuted, favoured=favoured)
        return

    if case.order.is_last_round and (rounds := case.order.brief.round) > 1:
        message += f", in the last of {rounds} rounds"
    else:
        message += ", and no other round could pass"
    if next_round.a_majority_could_stand(case):
        message += '. With verify.on_tie set to "majority", the answer most agents gave could stand'
    conclude(state, step, case, "disputed", message=message, refuted=refuted)
