"""Whether another round could end better than this one, and who should run it."""

from functools import partial

from bidproof.market.messages import SignedAnswer
from bidproof.protocol import consensus
from bidproof.protocol.tasks import Verify
from bidproof_verifier.rules.candidates import Candidates
from bidproof_verifier.rules.draw import unheard
from bidproof_verifier.rules.votes import agree
from bidproof_verifier.state import Case, VerifierState


def other_possible_winners(state: VerifierState, case: Case) -> Candidates:
    rivals = Candidates(state.roster.eligible_but_for_bars(case.order))
    rivals.leave_out([case.executor, *case.order.barred])
    return rivals.without(state.principals[agent] for agent in case.order.unable)


def another_round_could_pass(state: VerifierState, case: Case) -> bool:
    rivals = other_possible_winners(state, case)
    if case.order.verify.reviews:
        return bool(rivals)
    if verifiers_that_could_pass(state, case):
        return True
    can_draw = bool(unheard(state, case))
    return any(owner not in case.verdicts for owner in rivals) and any(
        _could_pass(case, answer, None, case.order.verify, can_draw=can_draw)
        for answer in case.verdicts.values()
    )


def verifiers_that_could_pass(state: VerifierState, case: Case) -> list[str]:
    """The owners whose verdict, were they to give it again as a result, could be accepted."""
    rivals, can_draw = other_possible_winners(state, case), bool(unheard(state, case))
    return [
        owner
        for owner, answer in case.verdicts.items()
        if owner in rivals
        and _could_pass(case, answer, owner, case.order.verify, can_draw=can_draw)
    ]


def a_majority_could_stand(case: Case) -> bool:
    lenient = case.order.verify.model_copy(update={"on_tie": "majority"})
    return not lenient.reviews and any(
        _could_pass(case, answer, owner, lenient, can_draw=False)
        for owner, answer in case.answers.items()
    )


def is_as_expected(case: Case, answer: SignedAnswer) -> bool:
    return case.expected is None or case.order.verify.compare.agree(case.expected, answer.output)


def all_missed_the_known_answer(case: Case) -> bool:
    """Then the ledger delivers it, and no round is bought to look for it."""
    return not any(is_as_expected(case, answer) for answer in case.answers.values())


def _could_pass(
    case: Case, answer: SignedAnswer, executor: str | None, verify: Verify, *, can_draw: bool
) -> bool:
    """Whether this answer would be accepted as that owner's result, if all new verifiers agree."""
    drawn = (owner for owner in case.drawn if owner in case.verdicts and owner != executor)
    verdicts = [case.verdicts[owner] for owner in drawn]
    ballot = consensus.ballot_of_answers(answer, verdicts, partial(agree, verify))
    judged = consensus.judge(ballot, verify, can_draw=can_draw)
    if judged not in ("draw", "consensus") and not can_draw:
        earlier = (result for owner, result in case.results.items() if owner not in case.verdicts)
        ballot += [consensus.AGAINST for result in earlier if not agree(verify, answer, result)]
        judged = consensus.judge(ballot, verify, can_draw=False)
    return judged in ("draw", *consensus.ACCEPTING) and is_as_expected(case, answer)
