"""How a case waits for agents that it lacks, and what a person is told of that."""

from bidproof.runtime.internal import Reasons, WhyWaiting
from bidproof.runtime.rules import Step
from bidproof.views import Reason
from bidproof_verifier.rules.court import Case, Court
from bidproof_verifier.rules.votes import votes


def wait_for_verifiers(court: Court, step: Step, case: Case) -> str | None:
    """Keep a case waiting. Once `verify.wait` is over, return what it lacked."""
    if case.starved_since is None:
        case.starved_since = step.now
    if court.roster.complete and _has_waited_enough(case, step.now):
        return f"{_shortage(case)}; no other came within {case.order.verify.wait:g} s"
    court.starved[case.number] = case
    return None


def wait_for_absent(court: Court, step: Step, case: Case, absent: list[str]) -> bool:
    """Put off a bad end, within `verify.wait`, while an agent that could avert it is away."""
    case.awaited = sorted(set(absent))
    return bool(absent) and not wait_for_verifiers(court, step, case)


def stir_starved(court: Court, step: Step) -> None:
    """Look again at cases that lack verifiers, if the agents have changed or the wait is over."""
    agents_changed = court.starved_at_version != court.roster.version
    court.starved_at_version = court.roster.version
    for case in court.starved.values():
        if agents_changed or _has_waited_enough(case, step.now):
            court.stirred[case.number] = case


def why_waiting(court: Court, now: float, question: WhyWaiting) -> Reasons:
    reasons = {}
    for number in question.numbers:
        if (case := court.starved.get(number)) and case.starved_since is not None:
            reasons[number] = Reason(kind="stuck", text=_why_starved(case))
        elif (case := court.cases.get(number)) and case.seats:
            agents = ", ".join(sorted(seat.agent for seat in case.seats.values()))
            reasons[number] = Reason(kind="routine", text=f"waiting for the verdict of {agents}")
    return Reasons(reasons=reasons)


def _has_waited_enough(case: Case, now: float) -> bool:
    return case.starved_since is not None and now - case.starved_since >= case.order.verify.wait


def _why_starved(case: Case) -> str:
    if away := ", ".join(case.awaited[:5]):
        return f"its answers do not settle it; waiting for {away} to come back"
    return _shortage(case)


def _shortage(case: Case) -> str:
    verify = case.order.verify
    needed = 1 if verify.confidence else verify.min_verifiers
    found = len(votes(case)) + len(case.seats)
    role = "verifier" if verify.recomputes else "reviewer"
    shortage = (
        f"needs {needed} independent {role}{'s' * (needed > 1)} for "
        f"{case.order.brief.capability}, {found} {'is' if found == 1 else 'are'} online"
    )
    return f"{shortage} ({case.last_failure})" if case.last_failure else shortage
