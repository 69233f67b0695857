"""The voting rule at work: draw the verifiers that `bidproof.consensus` asks for, and conclude."""

from bidproof import consensus
from bidproof.runtime.rules import Step
from bidproof_verifier.rules import prospects
from bidproof_verifier.rules.absence import absent_rivals, absent_verifiers
from bidproof_verifier.rules.concluding import UNEXPECTED, conclude
from bidproof_verifier.rules.court import Case, Court
from bidproof_verifier.rules.drawing import (
    candidates,
    draw,
    has_lost_its_reviewers,
    seat_reviews_owed,
    unheard,
)
from bidproof_verifier.rules.failures import note_acceptance
from bidproof_verifier.rules.funding import is_funded
from bidproof_verifier.rules.reputation import doubts_known_answer, note_result
from bidproof_verifier.rules.stragglers import spare_the_slow
from bidproof_verifier.rules.votes import ballot_of, earlier_results
from bidproof_verifier.rules.waiting import note_seated, wait_for_absent, wait_for_verifiers

# After this many, cheap bidders could use up the rounds on answers that are outvoted already.
_OPEN_ROUNDS = 2


def count(court: Court, step: Step, case: Case) -> None:
    verify = case.order.verify
    if verify.method == "both":
        seat_reviews_owed(court, step, case)
    ballot = ballot_of(case)
    judged = consensus.judge(ballot, verify, can_draw=True)

    if judged != "consensus" and not court.roster.complete:
        # After a start, a draw among only the first agents to report would not be fair.
        court.starved[case.number] = case
    elif judged == "draw" and _cannot_be_reviewed(court, step, case):
        message = f"its reviewers fail on the result of {case.result.agent} ({case.last_failure})"
        _reject(court, step, case, message, refuted=bool(case.exhausted))
    elif len(ballot) < verify.min_verifiers:
        _fill_seats(court, step, case, verify.min_verifiers - len(ballot))
    elif case.seats:
        pass  # all who were asked are heard
    elif judged in ("draw", "tie") and not unheard(court, case):
        _settle_with_nobody_left(court, step, case, ballot, may_wait=judged == "draw")
    elif judged == "draw":
        draw(court, step, case)
        note_seated(court, step, case)
    else:
        _end_round(court, step, case, ballot, judged)
    spare_the_slow(court, step, case)


def _cannot_be_reviewed(court: Court, step: Step, case: Case) -> bool:
    """Whether only new reviewers are left, after too many have failed on this result."""
    if case.seats or not has_lost_its_reviewers(case):
        return False
    return bool(unheard(court, case)) and not candidates(court, step, case)


def _fill_seats(court: Court, step: Step, case: Case, wanted: int) -> None:
    while len(case.seats) < wanted and draw(court, step, case):
        pass
    if len(case.seats) >= wanted or (case.seats and unheard(court, case)):
        note_seated(court, step, case)
    elif _hear_earlier_executors(court, case):
        count(court, step, case)
    elif case.order.barred and case.verdicts and not (case.seats or case.failures):
        # Earlier rounds have used up the owners, so only one that is away could still help.
        if not wait_for_absent(court, step, case, absent_verifiers(court, case)):
            message = f"too few owners are left to check the result of {case.result.agent}"
            _reject(court, step, case, message, refuted=False)
    elif lacking := wait_for_verifiers(court, step, case):
        conclude(court, step, case, "disputed", failure_class="timeout", message=lacking)


def _settle_with_nobody_left(
    court: Court, step: Step, case: Case, ballot: list[int], *, may_wait: bool
) -> None:
    absent = absent_verifiers(court, case) if may_wait else []
    at_best = [*ballot, *[consensus.FOR] * len(absent)]
    could_pass = consensus.judge(at_best, case.order.verify, can_draw=False) == "consensus"
    if could_pass and wait_for_absent(court, step, case, absent):
        return
    if _hear_earlier_executors(court, case):
        count(court, step, case)
    else:
        judged = consensus.judge(ballot, case.order.verify, can_draw=False)
        _end_round(court, step, case, ballot, judged)


def _hear_earlier_executors(court: Court, case: Case) -> bool:
    """With nobody left to draw, a rejected result counts against this one, and never for it.

    Under `both`, the owner of one that agrees may still review.
    """
    reviews = case.order.verify.reviews
    heard = [vote.owner for vote in earlier_results(case) if reviews or not vote.agrees]
    if heard:
        court.cases.put(case).drawn += heard
    return bool(heard)


def _end_round(
    court: Court, step: Step, case: Case, ballot: list[int], judged: consensus.Judgement
) -> None:
    if judged not in consensus.ACCEPTING:
        agreeing = ballot.count(consensus.FOR)
        message = f"{agreeing} of {len(ballot)} verifiers agreed with {case.result.agent}"
        _reject(court, step, case, message, refuted=judged == "fail")
    elif not prospects.is_as_expected(case, case.result):
        _reject(court, step, case, UNEXPECTED, refuted=not doubts_known_answer(court, case))
    elif is_funded(court, step, case):
        note_result(court, case, accepted=True)
        note_acceptance(court, step, case)
        conclude(court, step, case, "accepted", basis=judged)


def _reject(court: Court, step: Step, case: Case, message: str, *, refuted: bool) -> None:
    has_hope = prospects.another_round_could_pass(court, case)
    if not (has_hope or case.order.is_last_round):
        absent = absent_rivals(court, case)
        if prospects.other_possible_winners(court, case):
            absent += absent_verifiers(court, case)
        if wait_for_absent(court, step, case, absent):
            return
    if refuted:
        note_result(court, case, accepted=False)
    if has_hope:
        is_open = len(case.results) < _OPEN_ROUNDS or case.order.verify.reviews
        favoured = [] if is_open else prospects.verifiers_that_could_pass(court, case)
        conclude(court, step, case, "rejected", message=message, refuted=refuted, favoured=favoured)
        return

    if case.order.is_last_round and (rounds := case.order.brief.round) > 1:
        message += f", in the last of {rounds} rounds"
    else:
        message += ", and no other round could pass"
    if prospects.a_majority_could_stand(case):
        message += '. With verify.on_tie set to "majority", the answer most agents gave could stand'
    conclude(court, step, case, "disputed", message=message, refuted=refuted)
