"""How a case waits for agents that it lacks, and what a person is told of that."""

from bidproof.common.text import counted
from bidproof.market.messages import Reasons, WhyWaiting
from bidproof.market.roster import OnlineAgent, why_stopped, why_unable
from bidproof.protocol.tasks import FailureClass
from bidproof.protocol.views import Reason
from bidproof.runtime.core.step import Step
from bidproof_verifier.rules.absence import could_anyone_come, stopped_verifiers
from bidproof_verifier.rules.votes import agree, votes
from bidproof_verifier.state import Case, Seat, VerifierState


def wait_for_verifiers(state: VerifierState, step: Step, case: Case) -> str | None:
    """Keep a case waiting or, if it should end instead, return what it lacked.

    To lack a verifier is no dispute, so most cases wait for as long as it takes.
    """
    if _waits_for_stopped(state, case, stopped_verifiers(state, case)):
        return None
    if case.unable and case.may_end_at_once and not (case.seats or could_anyone_come(state, case)):
        return _shortage(state, case)
    if _is_within_wait(state, step, case):
        return None
    if case.exhausted or case.unable or may_end_for_lack(case):
        state.lacking_verifiers.pop(case.number)
        return _shortage(state, case, f"; no other came within {case.order.verify.wait:g} s")
    case.is_overdue = True
    return None


def class_of_lack(case: Case) -> FailureClass:
    """For a case that `wait_for_verifiers` has ended."""
    return "too_few_verifiers" if case.unable else "timeout"


def may_end_for_lack(case: Case) -> bool:
    """Whether `on_dispute` applies after `verify.wait`, whoever may yet come."""
    verify = case.order.verify
    if verify.on_dispute == "fail" or case.is_recheck or case.order.barred:
        return True
    differs = any(not agree(verify, case.result, answer) for answer in case.answers.values())
    return differs or not all(vote.agrees for vote in votes(case))


def wait_for_absent(state: VerifierState, step: Step, case: Case, absent: list[str]) -> bool:
    """Put off a bad end, within `verify.wait`, while an agent that could avert it is away."""
    case.awaited = sorted(set(absent))
    stopped = state.roster.offering(case.order.brief.capability, stopped=True)
    if _waits_for_stopped(state, case, [stopped[name] for name in case.awaited if name in stopped]):
        return True
    return bool(absent) and _is_within_wait(state, step, case)


def note_seated(state: VerifierState, step: Step, case: Case) -> None:
    """It has the verifiers it needs, and so waits no more, unless one of them keeps failing."""
    if not any(state.is_failing(case, seat.agent) for seat in case.seats.values()):
        case.lacking_since, case.is_overdue = None, False
    elif case.lacking_since is None:
        case.lacking_since = step.now


def revisit_lacking(state: VerifierState, step: Step) -> None:
    """Look again at cases that lack verifiers, if the agents have changed or the wait is over."""
    agents_changed = state.lacking_at_version != state.roster.version
    state.lacking_at_version = state.roster.version
    for case in state.lacking_verifiers.values():
        if agents_changed or (has_waited_enough(case, step.now) and not case.is_overdue):
            state.to_evaluate[case.number] = case


def has_waited_enough(case: Case, now: float) -> bool:
    return case.lacking_since is not None and now - case.lacking_since >= case.order.verify.wait


def why_waiting(state: VerifierState, now: float, question: WhyWaiting) -> Reasons:
    reasons = {}
    for case in filter(None, map(state.cases.get, question.numbers)):
        if case.why_stopped:
            overdue = not _has_checks_under_way(state, case)
            reasons[case.number] = Reason(
                kind="stuck", text=case.why_stopped, overdue=overdue, stopped=True
            )
        elif _lacks_verifiers(state, case):
            overdue = has_waited_enough(case, now) and not _has_checks_under_way(state, case)
            reasons[case.number] = Reason(kind="stuck", text=_why(state, case), overdue=overdue)
        elif case.seats:
            agents = ", ".join(sorted(seat.agent for seat in case.seats.values()))
            why = next((f" ({s.postponed})" for s in case.seats.values() if s.postponed), "")
            reasons[case.number] = Reason(
                kind="routine", text=f"waiting for the verdict of {agents}{why}"
            )
    return Reasons(reasons=reasons)


def _waits_for_stopped(state: VerifierState, case: Case, stopped: list[OnlineAgent]) -> bool:
    """No task ends because an agent has run out of credit, so `verify.wait` does not run."""
    if not stopped or case.is_recheck:
        return False
    case.lacking_since, case.is_overdue = None, False
    case.why_stopped = why_stopped(stopped)
    state.lacking_verifiers[case.number] = case
    return True


def _is_within_wait(state: VerifierState, step: Step, case: Case) -> bool:
    if case.lacking_since is None:
        case.lacking_since = step.now
    state.lacking_verifiers[case.number] = case
    return not (state.roster.complete and has_waited_enough(case, step.now))


def _lacks_verifiers(state: VerifierState, case: Case) -> bool:
    failing = any(state.is_failing(case, seat.agent) for seat in case.seats.values())
    return case.lacking_since is not None and (failing or case.number in state.lacking_verifiers)


def _has_checks_under_way(state: VerifierState, case: Case) -> bool:
    """Whether anything of the same submission may end without an agent coming back."""

    def will_end(other: Case, seat: Seat) -> bool:
        return not state.is_failing(other, seat.agent) or state.conduct(other, seat).reports_errors

    alike = (
        each for each in state.cases.values() if each.order.submission == case.order.submission
    )
    return any(will_end(other, seat) for other in alike for seat in other.seats.values())


def _why(state: VerifierState, case: Case) -> str:
    if away := ", ".join(case.awaited[:5]):
        return f"its answers do not settle it; waiting for {away} to come back"
    return _shortage(state, case)


def _shortage(state: VerifierState, case: Case, since: str = "") -> str:
    verify = case.order.verify
    working = [seat for seat in case.seats.values() if not state.is_failing(case, seat.agent)]
    found = len(votes(case)) + len(working)
    needed = found + 1 if verify.confidence else max(verify.min_verifiers, found + 1)
    role = "verifier" if verify.recomputes else "reviewer"
    needs = f"needs {counted(needed, f'independent {role}')} for {case.order.brief.capability}"
    if not case.unable:
        shortage = f"{needs}, {found} {'is' if found == 1 else 'are'} online"
        return (f"{shortage} ({case.last_failure})" if case.last_failure else shortage) + since
    advice = "Add an agent" if verify.recomputes else "Add a reviewer"
    if 0 < found < verify.min_verifiers and not verify.confidence:
        advice += f', or set "min_verifiers": {found} in verify'
    # The advice comes first, since a summary cuts a long message short.
    able = f"only {found}" if found else "none"
    return f"{needs}, and {able} could check the result{since}. {advice}. {_what_they_said(case)}"


def _what_they_said(case: Case) -> str:
    reasons = {agent: error.message for agent, error in case.order.unable.items()}
    reasons |= case.refused_reviews
    # A reviewer's words do not outlast a restart.
    said = why_unable({agent: reasons.get(agent, "it refused") for agent in case.unable})
    is_of_another = case.last_failure and case.last_failure.split()[0] not in case.unable
    return f"{said}; {case.last_failure}" if is_of_another else said
