"""The voting rule at work: draw the verifiers that `bidproof.consensus` asks for, and conclude."""

from bidproof import consensus
from bidproof.runtime.rules import Step
from bidproof_verifier.rules import prospects
from bidproof_verifier.rules.absence import absent_rivals, absent_verifiers
from bidproof_verifier.rules.concluding import UNEXPECTED, conclude
from bidproof_verifier.rules.court import Case, Court
from bidproof_verifier.rules.drawing import candidates, draw, seat_reviews_owed
from bidproof_verifier.rules.funding import is_funded
from bidproof_verifier.rules.reputation import doubts_known_answer, note_result
from bidproof_verifier.rules.votes import earlier_results, votes
from bidproof_verifier.rules.waiting import wait_for_absent, wait_for_verifiers

# After this many, cheap bidders could use up the rounds on answers that are outvoted already.
_OPEN_ROUNDS = 2


def count(court: Court, step: Step, case: Case) -> None:
    verify = case.order.verify
    if verify.method == "both":
        seat_reviews_owed(court, step, case)
    ballot = [vote.agrees for vote in votes(case)]
    judged = consensus.judge(ballot, verify, can_draw=True)

    if judged != "consensus" and not court.roster.complete:
        # After a start, a draw among only the first agents to report would not be fair.
        court.starved[case.number] = case
    elif _reviewers_cannot_judge(case):
        message = f"its reviewers fail on the result of {case.result.agent} ({case.last_failure})"
        _reject(court, step, case, message, refuted=True)
    elif len(ballot) < verify.min_verifiers:
        _fill_seats(court, step, case, verify.min_verifiers - len(ballot))
    elif case.seats:
        pass  # all who were asked are heard
    elif judged in ("draw", "tie") and not candidates(court, case):
        _settle_last_tie(court, step, case, ballot, may_wait=judged == "draw")
    elif judged == "draw":
        draw(court, step, case)
    else:
        _end_round(court, step, case, ballot, judged)


def _fill_seats(court: Court, step: Step, case: Case, wanted: int) -> None:
    while len(case.seats) < wanted and draw(court, step, case):
        pass
    if len(case.seats) >= wanted:
        case.starved_since = None
    elif _hear_earlier_executors(court, case):
        count(court, step, case)
    elif case.order.barred and case.verdicts and not (case.seats or case.failures):
        # Earlier rounds have used up the owners, so only one that is away could still help.
        if not wait_for_absent(court, step, case, absent_verifiers(court, case)):
            message = f"too few owners are left to check the result of {case.result.agent}"
            _reject(court, step, case, message, refuted=False)
    elif lacking := wait_for_verifiers(court, step, case):
        conclude(court, step, case, "disputed", failure_class="timeout", message=lacking)


def _settle_last_tie(
    court: Court, step: Step, case: Case, ballot: list[bool], *, may_wait: bool
) -> None:
    if may_wait and wait_for_absent(court, step, case, absent_verifiers(court, case)):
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


def _reviewers_cannot_judge(case: Case) -> bool:
    """A result can be made to break honest reviewers, so that the draw goes on to its friends."""
    verify = case.order.verify
    if not verify.reviews:
        return False
    failed = [
        owner
        for owner in case.failures.keys() - case.reviews.keys()
        if owner in case.verdicts or not verify.recomputes
    ]
    return len(failed) > max(verify.min_verifiers - 1, 1)


def _end_round(
    court: Court, step: Step, case: Case, ballot: list[bool], judged: consensus.Judgement
) -> None:
    if judged not in consensus.ACCEPTING:
        message = f"{sum(ballot)} of {len(ballot)} verifiers agreed with {case.result.agent}"
        _reject(court, step, case, message, refuted=judged == "fail")
    elif not prospects.is_as_expected(case, case.result):
        _reject(court, step, case, UNEXPECTED, refuted=not doubts_known_answer(court, case))
    elif is_funded(court, step, case):
        note_result(court, case, accepted=True)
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
