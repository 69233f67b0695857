"""Agents that fell silent without taking leave. One that is restarting may still settle a case."""

from bidproof.runtime.roster import may_see
from bidproof.runtime.rules import Step
from bidproof.work import Offer
from bidproof_verifier.rules.court import Attendee, Case, Court

_EXPECTED_BACK_LEASES = 10


def note_offer(court: Court, step: Step, agent: str, offer: Offer) -> None:
    if not offer.slots:
        if court.attendees.drop(agent):
            court.roster.changed()
        return
    attendee = court.attendees.get(agent)
    if attendee is None or attendee.capabilities != offer.capabilities.keys():
        attendee = court.attendees.put(Attendee(agent, set(offer.capabilities)))
    attendee.heard_at = step.now


def resume(court: Court, step: Step) -> None:
    for attendee in court.attendees.values():
        attendee.heard_at = step.now


def stop_expecting(court: Court, step: Step) -> None:
    too_long_ago = step.now - _EXPECTED_BACK_LEASES * court.tuning.lease_seconds
    for attendee in [each for each in court.attendees.values() if each.heard_at < too_long_ago]:
        court.attendees.drop(attendee.agent)
        court.roster.changed()


def absent(court: Court, case: Case) -> list[str]:
    """Those who are away, and could check this result or deliver a better one."""
    return sorted(
        name
        for name in court.attendees.keys() - court.roster.online.keys()
        if case.order.brief.capability in court.attendees[name].capabilities
        and may_see(principal := court.principals[name], case.order)
        and principal.owner != case.executor
        and not principal.revoked
    )
