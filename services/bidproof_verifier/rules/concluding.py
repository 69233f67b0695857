"""How a case ends, and how it waits while it lacks verifiers."""

from typing import Any

from bidproof.runtime.internal import Outcome, Reasons, WhyWaiting
from bidproof.runtime.rules import Step
from bidproof.views import Reason
from bidproof_verifier.rules.absence import absent
from bidproof_verifier.rules.court import Case, Court
from bidproof_verifier.rules.reputation import learn
from bidproof_verifier.rules.votes import votes

UNEXPECTED = "the answer differs from the expected output"


def conclude(court: Court, step: Step, case: Case, status: str, **outcome: Any) -> None:
    if status == "rejected" and case.order.is_last_round:
        status = "disputed"
        outcome["message"] += f", in the last of {case.order.brief.round} rounds"
    if case.order.verify.recomputes and (status != "rejected" or case.expected is not None):
        learn(court, step, case)
    answers = (*case.answers.values(), *case.reviews.values())
    outcome |= {
        "status": status,
        "votes": votes(case),
        "verdicts": [answer for answer in answers if answer.work not in case.reported],
    }
    step.counted["verdict"] += len(outcome["votes"])
    step.counted["disagreement"] += sum(not vote.agrees for vote in outcome["votes"])
    step.send("ledger", Outcome(number=case.number, attempt=case.order.attempt, **outcome))
    dismiss_verifiers(court, step, case)
    if status == "rejected":
        court.cases.put(case).is_open = False
    else:
        court.forget(case)


def dismiss_verifiers(court: Court, step: Step, case: Case) -> None:
    for seat in list(case.seats.values()):
        if seat.lease:
            court.leases.revoke(step, seat.lease)
        court.unseat(case, seat.owner)


def wait_for_verifiers(court: Court, step: Step, case: Case) -> str | None:
    """Keep a case waiting. Once `verify.wait` is over, return what it lacked."""
    if case.starved_since is None:
        case.starved_since = step.now
    if court.roster.complete and _has_waited_enough(case, step.now):
        return f"{_shortage(case)}; no other came within {case.order.verify.wait:g} s"
    court.starved[case.number] = case
    return None


def wait_for_absent(court: Court, step: Step, case: Case) -> bool:
    """Put off a bad end, within `verify.wait`, while an agent that could avert it is away."""
    return bool(absent(court, case)) and not wait_for_verifiers(court, step, case)


def stir_starved(court: Court, step: Step) -> None:
    """Look again at cases that lack verifiers, if the agents have changed or the wait is over."""
    agents_changed = court.starved_at_version != court.roster.version
    court.starved_at_version = court.roster.version
    for case in court.starved.values():
        if agents_changed or _has_waited_enough(case, step.now):
            court.stirred[case.number] = case


def other_possible_winners(court: Court, case: Case) -> set[str]:
    return {seller.owner for seller in court.roster.eligible(case.order)} - {case.executor}


def why_waiting(court: Court, now: float, question: WhyWaiting) -> Reasons:
    reasons = {}
    for number in question.numbers:
        if (case := court.starved.get(number)) and case.starved_since is not None:
            reasons[number] = Reason(kind="stuck", text=_why_starved(court, case))
        elif (case := court.cases.get(number)) and case.seats:
            agents = ", ".join(sorted(seat.agent for seat in case.seats.values()))
            reasons[number] = Reason(kind="routine", text=f"waiting for the verdict of {agents}")
    return Reasons(reasons=reasons)


def _has_waited_enough(case: Case, now: float) -> bool:
    return case.starved_since is not None and now - case.starved_since >= case.order.verify.wait


def _why_starved(court: Court, case: Case) -> str:
    if len(votes(case)) >= _verifiers_needed(case) and (away := absent(court, case)):
        return f"its answers do not settle it; waiting for {', '.join(away[:5])} to come back"
    return _shortage(case)


def _verifiers_needed(case: Case) -> int:
    return 1 if case.order.verify.confidence else case.order.verify.min_verifiers


def _shortage(case: Case) -> str:
    verify, needed = case.order.verify, _verifiers_needed(case)
    found = len(votes(case)) + len(case.seats)
    role = "verifier" if verify.recomputes else "reviewer"
    shortage = (
        f"needs {needed} independent {role}{'s' * (needed > 1)} for "
        f"{case.order.brief.capability}, {found} {'is' if found == 1 else 'are'} online"
    )
    return f"{shortage} ({case.last_failure})" if case.last_failure else shortage
