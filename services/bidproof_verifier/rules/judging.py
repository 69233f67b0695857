"""What the answers so far mean for a case: ask for more, accept, reject or dispute."""

from typing import Any

from bidproof import consensus
from bidproof.runtime.internal import Outcome, Reasons, SignedAnswer, WhyWaiting
from bidproof.runtime.rules import Step
from bidproof.tasks import Verify
from bidproof_verifier.rules.court import Case, Court
from bidproof_verifier.rules.drawing import candidates, draw, seat_reviews_owed
from bidproof_verifier.rules.funding import is_funded
from bidproof_verifier.rules.reputation import note_result
from bidproof_verifier.rules.votes import recomputations, votes


def judge(court: Court, step: Step, case: Case) -> None:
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
    elif tally == "tie" and verdicts < verify.max_verifiers and draw(court, step, case):
        pass
    elif not (basis := consensus.basis(agreeing, verdicts, verify)):
        _reject(court, step, case, agreeing, verdicts, refuted=tally == "fail")
    elif is_funded(court, step, case):
        note_result(court, case, accepted=True)
        _conclude(court, step, case, status="accepted", basis=basis)


def give_up_waiting(court: Court, step: Step) -> None:
    """Look again at cases that lack verifiers, if the agents have changed or the wait is over."""
    agents_changed = court.starved_at_version != court.roster.version
    court.starved_at_version = court.roster.version
    for case in court.starved.values():
        if agents_changed or _has_waited_enough(case, step.now):
            court.stirred[case.number] = case


def why_waiting(court: Court, now: float, question: WhyWaiting) -> Reasons:
    reasons = {}
    for number in question.numbers:
        if (case := court.cases.get(number)) and case.starved_since is not None:
            reasons[number] = _shortage(case)
        elif case and case.seats:
            agents = ", ".join(sorted(seat.agent for seat in case.seats.values()))
            reasons[number] = f"waiting for the verdict of {agents}"
    return Reasons(reasons=reasons)


def dismiss_verifiers(court: Court, step: Step, case: Case) -> None:
    for seat in list(case.seats.values()):
        if seat.lease:
            court.leases.revoke(step, seat.lease)
        court.unseat(case, seat.owner)


def _would_pass(case: Case, answer: SignedAnswer, verify: Verify) -> bool:
    """Whether the other answers would carry this one, were it the result."""
    agreements = [agrees for _, agrees in recomputations(case, answer)]
    return consensus.basis(sum(agreements), len(agreements), verify) is not None


def _fill_seats(court: Court, step: Step, case: Case, wanted: int) -> None:
    # After a start, a draw among only the first agents to report would not be fair.
    while court.roster.complete and len(case.seats) < wanted and draw(court, step, case):
        pass
    if len(case.seats) >= wanted:
        case.starved_since = None
        return
    if case.starved_since is None:
        case.starved_since = step.now
    if court.roster.complete and _has_waited_enough(case, step.now):
        message = f"{_shortage(case)}; no other came within {case.order.verify.wait:g} s"
        _conclude(court, step, case, status="disputed", failure_class="timeout", message=message)
    else:
        court.starved[case.number] = case


def _has_waited_enough(case: Case, now: float) -> bool:
    return case.starved_since is not None and now - case.starved_since >= case.order.verify.wait


def _shortage(case: Case) -> str:
    needed = case.order.verify.min_verifiers
    found = len(votes(case)) + len(case.seats)
    role = "verifier" if case.order.verify.recomputes else "reviewer"
    shortage = (
        f"needs {needed} independent {role}{'s' * (needed > 1)} for "
        f"{case.order.brief.capability}, {found} {'is' if found == 1 else 'are'} online"
    )
    return f"{shortage} ({case.last_failure})" if case.last_failure else shortage


def _reject(
    court: Court, step: Step, case: Case, agreeing: int, verdicts: int, *, refuted: bool
) -> None:
    if refuted:
        note_result(court, case, accepted=False)
    message = f"{agreeing} of {verdicts} verifiers agreed with {case.result.agent}"
    if _another_round_could_pass(court, case):
        _conclude(court, step, case, status="rejected", message=message, refuted=refuted)
        return
    message += ", and no other round could pass"
    lenient = case.order.verify.model_copy(update={"on_tie": "majority"})
    if not lenient.reviews and any(_would_pass(case, a, lenient) for a in case.answers.values()):
        message += '. With verify.on_tie set to "majority", the answer most agents gave could stand'
    _conclude(court, step, case, status="disputed", message=message, refuted=refuted)


def _another_round_could_pass(court: Court, case: Case) -> bool:
    verify = case.order.verify
    rivals = {seller.owner for seller in court.roster.eligible(case.order)} - {case.executor}
    if verify.reviews or candidates(court, case):
        return bool(rivals)
    answers = (answer for owner, answer in case.answers.items() if owner in rivals)
    return any(_would_pass(case, answer, verify) for answer in answers)


def _conclude(court: Court, step: Step, case: Case, **outcome: Any) -> None:
    order, result = case.order, case.result
    answers = (*case.answers.values(), *case.reviews.values())
    new = [answer for answer in answers if answer.round == result.round and answer is not result]
    step.send(
        "ledger",
        Outcome(
            number=case.number, attempt=order.attempt, votes=votes(case), verdicts=new, **outcome
        ),
    )
    dismiss_verifiers(court, step, case)
    if outcome["status"] == "rejected":
        court.cases.put(case).is_open = False
    else:
        court.forget(case)
