"""The plain rule: ask a set number of verifiers, and count their votes."""

from bidproof import consensus
from bidproof.runtime.internal import SignedAnswer
from bidproof.runtime.rules import Step
from bidproof.tasks import Verify
from bidproof_verifier.rules.absence import absent_rivals, absent_verifiers
from bidproof_verifier.rules.concluding import (
    UNEXPECTED,
    conclude,
    other_possible_winners,
)
from bidproof_verifier.rules.court import Case, Court
from bidproof_verifier.rules.drawing import candidates, draw, seat_reviews_owed
from bidproof_verifier.rules.funding import is_funded
from bidproof_verifier.rules.reputation import note_result
from bidproof_verifier.rules.votes import recomputations, votes
from bidproof_verifier.rules.waiting import wait_for_absent, wait_for_verifiers


def count(court: Court, step: Step, case: Case) -> None:
    verify = case.order.verify
    if verify.method == "both":
        seat_reviews_owed(court, step, case)
    cast = votes(case)
    agreeing, verdicts = sum(vote.agrees for vote in cast), len(cast)
    tally = consensus.tally(agreeing, verdicts, verify)
    if tally == "too_few":
        _fill_seats(court, step, case, verify.min_verifiers - verdicts)
    elif case.seats:
        pass  # all who were asked are heard
    elif tally != "pass" and not court.roster.complete:
        court.starved[case.number] = case  # an agent that could settle it may yet show up
    elif tally == "tie" and verdicts < verify.max_verifiers and _break_tie(court, step, case):
        pass
    elif not (basis := consensus.basis(agreeing, verdicts, verify)):
        message = f"{agreeing} of {verdicts} verifiers agreed with {case.result.agent}"
        _reject(court, step, case, message, refuted=tally == "fail")
    elif not _is_as_expected(case, case.result):
        _reject(court, step, case, UNEXPECTED, refuted=True)
    elif is_funded(court, step, case):
        note_result(court, case, accepted=True)
        conclude(court, step, case, "accepted", basis=basis)


def _fill_seats(court: Court, step: Step, case: Case, wanted: int) -> None:
    # After a start, a draw among only the first agents to report would not be fair.
    while court.roster.complete and len(case.seats) < wanted and draw(court, step, case):
        pass
    if len(case.seats) >= wanted:
        case.starved_since = None
    elif lacking := wait_for_verifiers(court, step, case):
        conclude(court, step, case, "disputed", failure_class="timeout", message=lacking)


def _break_tie(court: Court, step: Step, case: Case) -> bool:
    return draw(court, step, case) or wait_for_absent(
        court, step, case, absent_verifiers(court, case)
    )


def _reject(court: Court, step: Step, case: Case, message: str, *, refuted: bool) -> None:
    has_hope = _another_round_could_pass(court, case)
    if not (has_hope or case.order.is_last_round):
        absent = absent_rivals(court, case)
        if other_possible_winners(court, case):
            absent += absent_verifiers(court, case)
        if wait_for_absent(court, step, case, absent):
            return
    if refuted:
        note_result(court, case, accepted=False)
    if has_hope:
        conclude(court, step, case, "rejected", message=message, refuted=refuted)
        return
    message += ", and no other round could pass"
    lenient = case.order.verify.model_copy(update={"on_tie": "majority"})
    if not lenient.reviews and any(_would_pass(case, a, lenient) for a in case.answers.values()):
        message += '. With verify.on_tie set to "majority", the answer most agents gave could stand'
    conclude(court, step, case, "disputed", message=message, refuted=refuted)


def _another_round_could_pass(court: Court, case: Case) -> bool:
    verify, rivals = case.order.verify, other_possible_winners(court, case)
    if verify.reviews or candidates(court, case):
        return bool(rivals)
    answers = (answer for owner, answer in case.answers.items() if owner in rivals)
    return any(_would_pass(case, answer, verify) for answer in answers)


def _would_pass(case: Case, answer: SignedAnswer, verify: Verify) -> bool:
    """Whether this answer would be accepted, were it the result."""
    agreements = [agrees for _, agrees in recomputations(case, answer)]
    carried = consensus.basis(sum(agreements), len(agreements), verify) is not None
    return carried and _is_as_expected(case, answer)


def _is_as_expected(case: Case, answer: SignedAnswer) -> bool:
    return case.expected is None or case.order.verify.compare.agree(case.expected, answer.output)
