"""Agents that fell silent without taking leave. One that is restarting may still settle a case."""

from bidproof.principals import Principal
from bidproof.runtime.roster import may_see, may_win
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


def absent_verifiers(court: Court, case: Case) -> list[str]:
    """Those who are away, and could be drawn."""
    heard = {*case.answers, *case.reviews, *case.seen}
    return [agent.name for agent in _absent(court, case) if agent.owner not in heard]


def absent_rivals(court: Court, case: Case) -> list[str]:
    """Those who are away, and could deliver a better result in another round."""
    if case.order.is_last_round:
        return []
    away = _absent(court, case)
    return [a.name for a in away if a.owner != case.executor and may_win(a, case.order)]


def _absent(court: Court, case: Case) -> list[Principal]:
    return [
        agent
        for name in court.attendees.keys() - court.roster.online.keys()
        if case.order.brief.capability in court.attendees[name].capabilities
        and may_see(agent := court.principals[name], case.order)
        and not agent.revoked
    ]
