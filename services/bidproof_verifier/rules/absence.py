"""Agents that fell silent without taking leave. One that is restarting may still settle a case."""

from bidproof.market.roster import OnlineAgent, may_see, may_win
from bidproof.protocol.principals import Principal
from bidproof.protocol.work import Offer
from bidproof.runtime.core.step import Step
from bidproof_verifier.state import Case, ExpectedAgent, VerifierState

_EXPECTED_BACK_LEASES = 10


def note_offer(state: VerifierState, step: Step, agent: str, offer: Offer) -> None:
    if not offer.slots:
        if state.expected_agents.drop(agent):
            state.roster.changed()
        return
    expected = state.expected_agents.get(agent)
    if expected is None or expected.capabilities != offer.capabilities.keys():
        expected = state.expected_agents.put(ExpectedAgent(agent, set(offer.capabilities)))
    expected.heard_at = step.now


def resume(state: VerifierState, step: Step) -> None:
    for expected in state.expected_agents.values():
        expected.heard_at = step.now


def stop_expecting(state: VerifierState, step: Step) -> None:
    too_long_ago = step.now - _EXPECTED_BACK_LEASES * state.tuning.lease_seconds
    for expected in [
        each for each in state.expected_agents.values() if each.heard_at < too_long_ago
    ]:
        state.expected_agents.drop(expected.agent)
        state.roster.changed()


def absent_verifiers(state: VerifierState, case: Case) -> list[str]:
    """Those who are away, and could be drawn."""
    away = [agent.name for agent in _absent(state, case) if _is_unheard(case, agent)]
    return away + [agent.name for agent in stopped_verifiers(state, case)]


def stopped_verifiers(state: VerifierState, case: Case) -> list[OnlineAgent]:
    """Those who could be drawn, had they not stopped."""
    return [
        agent
        for agent in state.roster.stopped_verifiers(case.order)
        if _is_unheard(case, agent.principal) and agent.owner not in case.exhausted
    ]


def could_anyone_come(state: VerifierState, case: Case) -> bool:
    return any(_is_unheard(case, agent) for agent in state.roster.offline(case.order))


def absent_rivals(state: VerifierState, case: Case) -> list[str]:
    """Those who are away, and could deliver a better result in another round."""
    if case.order.is_last_round:
        return []
    away = _absent(state, case) + [a.principal for a in state.roster.stopped_runners(case.order)]
    return [a.name for a in away if a.owner != case.executor and may_win(a, case.order)]


def _is_unheard(case: Case, agent: Principal) -> bool:
    heard = {*case.answers, *case.reviews, *case.seen}
    return agent.owner not in heard and agent.name not in case.unable


def _absent(state: VerifierState, case: Case) -> list[Principal]:
    return [
        agent
        for name in state.expected_agents.keys() - state.roster.online.keys()
        if case.order.brief.capability in state.expected_agents[name].capabilities
        and may_see(agent := state.principals[name], case.order)
        and not agent.revoked
    ]
