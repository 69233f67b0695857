"""The rule of `verify.confidence`: ask one agent after another until an answer is likely enough."""

from typing import Any

from bidproof.market.messages import SignedAnswer
from bidproof.runtime.core.step import Step
from bidproof_verifier.rules.absence import absent_rivals, absent_verifiers
from bidproof_verifier.rules.budget import is_funded
from bidproof_verifier.rules.draw import candidates, owners_to_weigh, seat
from bidproof_verifier.rules.labels import known_label, testimony, witness_of
from bidproof_verifier.rules.next_round import other_possible_winners
from bidproof_verifier.rules.outcome import UNEXPECTED, conclude
from bidproof_verifier.rules.reputation import doubts_known_answer, note_result
from bidproof_verifier.rules.shortage import (
    class_of_lack,
    may_end_for_lack,
    note_seated,
    wait_for_absent,
    wait_for_verifiers,
)
from bidproof_verifier.rules.shortfall import explain
from bidproof_verifier.state import Case, VerifierState
from bidproof_verifier.trust import Accept, Ask, OutOfReach


def weigh(state: VerifierState, step: Step, case: Case) -> None:
    if case.seats:
        return
    if not state.roster.complete:
        state.lacking_verifiers[case.number] = case
        return
    verify, heard = case.order.verify, testimony(case)
    truth = known_label(case, heard)
    # One name per owner, so that more names buy no more chances.
    free = candidates(state, step, case)
    if earlier := case.order.earlier:  # whose answers are there for the asking
        free = free.only(earlier.drawn) or free
    weighed = owners_to_weigh(state, step, case, free)
    available = {
        witness_of(agent): agent for agent in (step.random.choice(free[o]) for o in weighed)
    }
    decision = state.trust.decide(
        case.scope,
        [said for _, said in heard],
        list(available),
        verify,
        step.random,
        audit=case.is_audited,
        auctioned=not case.is_recheck,
        truth=truth,
        stands_for=weighed,
    )
    if isinstance(decision, Ask):
        seat(state, step, case, available[decision.witness], "recompute")
        note_seated(state, step, case)
        return

    label, confidence, sure = decision.label, decision.confidence, isinstance(decision, Accept)
    lacking = None
    is_short = not sure and _lacks_verifiers(state, case, can_draw=bool(available))
    if is_short and not (lacking := wait_for_verifiers(state, step, case)):
        return
    # A known answer never spares a check, so that no agent can tell such a task by who is asked.
    if truth and (label != truth or not sure):
        label, confidence, sure = truth, 1, True
    supporters = [answer for answer, said in heard if said.label == label]
    has_rivals = not supporters and other_possible_winners(state, case)
    absent = []
    if not (supporters or has_rivals):
        absent = absent_rivals(state, case)
    elif not (sure or lacking) and len(heard) <= verify.max_verifiers:
        absent = absent_verifiers(state, case)
    if wait_for_absent(state, step, case, absent):
        return
    if not supporters:
        if refuted := not doubts_known_answer(state, case):
            note_result(state, case, accepted=False)
        status = "rejected" if has_rivals else "disputed"
        conclude(state, step, case, status, message=UNEXPECTED, refuted=refuted)
    elif not (sure or _may_stand(state, case, supporters[0])):
        assert isinstance(decision, OutOfReach) and verify.confidence
        short = explain(decision, verify.confidence)
        failure_class = class_of_lack(case) if lacking else "verification_rejected"
        verdict = {"message": lacking or short, "failure_class": failure_class}
        _name_winner(state, step, case, supporters[0], "disputed", confidence=confidence, **verdict)
    elif is_funded(state, step, case):
        if not case.is_recheck:
            note_result(state, case, accepted=supporters[0] is case.result)
        basis = "consensus" if len(supporters) > 1 else "reputation"
        _name_winner(
            state, step, case, supporters[0], "accepted", confidence=confidence, basis=basis
        )


def _may_stand(state: VerifierState, case: Case, leader: SignedAnswer) -> bool:
    """A rechecked result that still leads does, unless agreement has been shown to prove little."""
    return case.is_recheck and leader is case.result and not state.trust.is_hard(case.scope)


def _lacks_verifiers(state: VerifierState, case: Case, *, can_draw: bool) -> bool:
    """Whether nobody can check it, or all agree and only an agent that is away is missing."""
    answers = case.answers
    if len(answers) == 1:
        return not can_draw
    if may_end_for_lack(case) or len(answers) > case.order.verify.max_verifiers:
        return False
    case.missed.update(absent_verifiers(state, case))
    # One that is back would have been asked, if its answer could help.
    missed = (state.principals[agent] for agent in case.missed - state.roster.online.keys())
    return any(agent.owner not in answers and not agent.revoked for agent in missed)


def _name_winner(
    state: VerifierState, step: Step, case: Case, winner: SignedAnswer, status: str, **outcome: Any
) -> None:
    """End the case with the first agent that gave the best answer in the executor's place."""
    if winner is not case.result:
        case.executor, outcome["winner"] = winner.owner, winner
    conclude(state, step, case, status, **outcome)
