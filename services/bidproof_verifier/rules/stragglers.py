"""Keeps a verifier that is slow, hangs or has left from holding up a task.

Speed must not buy a vote, so a late verifier keeps its place in the draw. The one that would break
a tie is drawn early, and the result is accepted only if it would pass whatever the late one says.
"""

import math

from bidproof.protocol import consensus
from bidproof.protocol.tasks import Verify
from bidproof.runtime.core.step import Step
from bidproof_verifier.rules.draw import candidates, draw
from bidproof_verifier.rules.failures import note_miss, put_last
from bidproof_verifier.rules.responsiveness import usual_seconds
from bidproof_verifier.rules.votes import votes
from bidproof_verifier.state import Case, Seat, VerifierState

# Both against the middle owner's time.
_LATE_RATIO = 3
_HOPELESS_RATIO = 10
_LEAST_LATE_SECONDS = 0.5
_LEAST_HOPELESS_LEASES = 3


def relieve(state: VerifierState, step: Step) -> None:
    """Look at every verifier that has had time to answer."""
    usual: dict[str, float] = {}
    for case in state.cases.values():
        for seat in list(case.seats.values()):
            if not (seat.lease or _is_present(state, case, seat)):
                state.unseat(case, seat.owner)
            elif step.now - seat.drawn_at > _LEAST_LATE_SECONDS and not case.awaits_funds:
                if (scope := case.scope) not in usual:
                    usual[scope] = usual_seconds(state.conducts[scope])
                _relieve(state, step, case, seat, usual[scope])


def spare_the_slow(state: VerifierState, step: Step, case: Case) -> None:
    """Do not even ask a verifier that is known to be slow, until the others leave the vote open."""
    seats = list(case.seats.values())
    if len(seats) == 1:
        seats[0].is_spared = False
    for seat in seats:
        if seat.is_last_resort:
            _note_late(state, step, case, seat)


def dismiss_the_unneeded(state: VerifierState, step: Step, case: Case) -> None:
    """End the checks under way if the result passes even should they all dissent."""
    verify = case.order.verify
    if not case.seats or len(case.verdicts) + len(case.reviews) < verify.min_verifiers:
        return
    is_enough = _has_tie_break(verify) and len(votes(case)) >= verify.min_verifiers
    if not (is_enough and _passes(case, dissenting=set(case.seats))):
        return
    for seat in list(case.seats.values()):
        if seat.is_late and not seat.is_last_resort:
            conduct = state.conduct(case, seat)
            conduct.overtaken += 1
            conduct.rest(step.now, state.tuning.lease_seconds)
        state.dismiss(step, case, seat)


def _relieve(state: VerifierState, step: Step, case: Case, seat: Seat, usual: float) -> None:
    age = step.now - seat.drawn_at
    if age <= _LATE_RATIO * usual <= state.tuning.lease_seconds:
        return  # as nearly all are, and nothing below could apply
    if not seat.is_spared and _is_hopeless(state, case, seat, age, usual):
        _give_up_on(state, step, case, seat)
    elif (peer := case.slowest_verdict_seconds) is not None:
        expected = peer if usual == math.inf else max(peer, usual)
        if age > _LATE_RATIO * expected:
            _note_late(state, step, case, seat)


def _note_late(state: VerifierState, step: Step, case: Case, seat: Seat) -> None:
    if seat.is_late:
        return
    seat.is_late = True
    for other in case.seats.values():
        other.is_spared = False  # the one that was drawn in its stead is late too
    if _could_do_without(case, seat) and _has_others(state, step, case):
        seat.is_spared = draw(state, step, case)
        spare_the_slow(state, step, case)


def _could_do_without(case: Case, seat: Seat) -> bool:
    """Whether one more verifier is allowed, and would then decide it."""
    verify = case.order.verify
    if not _has_tie_break(verify) or (seat.lease and case.runs_left is not None):
        return False  # the latter has no run reserved for it
    if case.order.earlier:
        return False  # another agent would have to work, where this one may only repeat itself
    drawn = len(votes(case)) + len(case.seats)
    return drawn == verify.min_verifiers and _passes(case, {seat.owner}, one_more=True)


def _passes(case: Case, dissenting: set[str], *, one_more: bool = False) -> bool:
    """Whether it would pass if these owners dissented, and all others still seated agreed."""
    said = {owner: owner not in dissenting for owner in case.seats}
    said |= {vote.owner: vote.agrees for vote in votes(case)}
    in_order = [said[owner] for owner in case.drawn if owner in said] + [True] * one_more
    ballot = consensus.ballot_of_reviews(in_order)  # at worst, all who dissent are of one mind
    return consensus.judge(ballot, case.order.verify, can_draw=False) == "consensus"


def _is_hopeless(state: VerifierState, case: Case, seat: Seat, age: float, usual: float) -> bool:
    """Replacing a verifier is a new chance for colluders, so a round does it for time only once."""
    if state.is_failing(case, seat.agent):
        return age > min(_LATE_RATIO * usual, state.tuning.lease_seconds)
    if case.has_given_up_on_one:
        return False
    if age >= _LEAST_HOPELESS_LEASES * state.tuning.lease_seconds:
        return age > _HOPELESS_RATIO * usual or (usual == math.inf and not seat.lease)
    # With no tie-break to draw early, an agent that is late on every task is not waited for.
    is_always_late = state.conduct(case, seat).seconds > _LATE_RATIO * usual
    return is_always_late and age > _LATE_RATIO * usual and not _has_tie_break(case.order.verify)


def _has_tie_break(verify: Verify) -> bool:
    """Whether a result can pass with one dissent, given one more verifier."""
    is_one_vote = not (verify.confidence or verify.compare.by_field)
    if not is_one_vote or verify.method == "both" or verify.max_verifiers == verify.min_verifiers:
        return False
    ballot = [consensus.AGAINST] + [consensus.FOR] * verify.min_verifiers
    return consensus.judge(ballot, verify, can_draw=False) == "consensus"


def _give_up_on(state: VerifierState, step: Step, case: Case, seat: Seat) -> None:
    if seat.owner not in case.verdicts and _has_others(state, step, case):
        case.has_given_up_on_one |= not state.is_failing(case, seat.agent)
        if seat.lease or seat.not_before > seat.drawn_at:  # as against only being busy
            note_miss(state, step, case, seat, reported=False)
        put_last(state, case, seat, f"{seat.agent} took too long")
        state.dismiss(step, case, seat)


def _has_others(state: VerifierState, step: Step, case: Case) -> bool:
    agents = (agent for each in candidates(state, step, case).values() for agent in each)
    return any(not state.is_failing(case, agent.name) for agent in agents)


def _is_present(state: VerifierState, case: Case, seat: Seat) -> bool:
    agents = state.roster.eligible_verifiers(case.order).by_owner.get(seat.owner, ())
    return any(agent.name == seat.agent for agent in agents)
