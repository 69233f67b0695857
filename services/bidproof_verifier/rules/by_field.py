"""The rule of `compare.by_field`: one round, in which each field has a vote of its own."""

from typing import Any

from bidproof.common.text import shortened
from bidproof.market.messages import Assembly, Vote
from bidproof.protocol.assembly import FieldVote, fault_of, vote_by_field
from bidproof.protocol.fields import LEAST_SHARE, has_fields, share_agreed
from bidproof.runtime.core.step import Step
from bidproof_verifier.rules.absence import absent_verifiers
from bidproof_verifier.rules.budget import is_funded
from bidproof_verifier.rules.draw import draw, draw_up_to, unheard
from bidproof_verifier.rules.outcome import UNEXPECTED, conclude, report
from bidproof_verifier.rules.reputation import learn_by_field
from bidproof_verifier.rules.shortage import (
    class_of_lack,
    note_seated,
    wait_for_absent,
    wait_for_verifiers,
)
from bidproof_verifier.rules.votes import in_order, votes_on
from bidproof_verifier.state import Case, VerifierState


def count(state: VerifierState, step: Step, case: Case) -> None:
    verify, answers = case.order.verify, in_order(case)
    if not state.roster.complete:
        # After a start, a draw among only the first agents to report would not be fair.
        state.lacking_verifiers[case.number] = case
    elif len(answers) <= verify.min_verifiers:
        _fill_seats(state, step, case, verify.min_verifiers + 1 - len(answers))
    elif not case.seats:
        vote = vote_by_field(answers, verify, can_draw=True)
        if vote.is_open and unheard(state, case):
            draw(state, step, case)
            note_seated(state, step, case)
            return
        if vote.is_open and wait_for_absent(state, step, case, absent_verifiers(state, case)):
            return
        if vote.contested and not unheard(state, case):
            vote = vote_by_field(answers, verify, can_draw=False)
        if is_funded(state, step, case):
            _conclude(state, step, case, vote)


def _fill_seats(state: VerifierState, step: Step, case: Case, wanted: int) -> None:
    if draw_up_to(state, step, case, wanted):
        note_seated(state, step, case)
    elif lacking := wait_for_verifiers(state, step, case):
        outcome = {"failure_class": class_of_lack(case), "assembly": _where_they_differ(case)}
        conclude(state, step, case, "disputed", message=lacking, **outcome)


def _where_they_differ(case: Case) -> Assembly | None:
    """Too few have answered for any field to pass, but a person need not see those they share."""
    if len(answers := in_order(case)) == 1:
        return None
    lenient = case.order.verify.model_copy(update={"min_verifiers": 1})
    vote = vote_by_field(answers, lenient, can_draw=False)
    return _assembly(case, vote) if vote.contested else None


def _assembly(case: Case, vote: FieldVote) -> Assembly | None:
    if vote.is_wholly_contested:
        return None
    return Assembly(
        output=vote.output,
        files=dict(vote.files),
        executor=Vote.on(vote.output, vote.files, case.result, case.order.verify.compare),
        meets_schema=not fault_of(vote.output, case.order.brief.output_schema),
        contested=vote.contested,
    )


def _conclude(state: VerifierState, step: Step, case: Case, vote: FieldVote) -> None:
    votes = votes_on(case, vote.output, vote.files)
    outcome: dict[str, Any] = {"votes": votes, "assembly": _assembly(case, vote)}
    if shares := _shares_right(case, vote):
        learn_by_field(state, step, case, shares)
        outcome["refuted"] = shares[0] <= LEAST_SHARE
    if message := _objection(case, vote):
        report(state, step, case, "disputed", message=message, **outcome)
    else:
        report(state, step, case, "accepted", basis=vote.basis, **outcome)


def _shares_right(case: Case, vote: FieldVote) -> list[float]:
    """Of each answer. A field on which no value leads says nothing of anyone."""
    compare, right = case.order.verify.compare, case.expected
    if right is None:
        undecided = [each.pointer for each in vote.contested if not each.has_leader]
        compare = compare.model_copy(update={"ignore": [*compare.ignore, *undecided]})
        right = vote.output
        if vote.is_wholly_contested or (undecided and not has_fields(compare, right)):
            return []
    return [share_agreed(compare, right, answer.output) for answer in in_order(case)]


def _objection(case: Case, vote: FieldVote) -> str | None:
    verify = case.order.verify
    if vote.contested:
        fields = ", ".join(each.pointer or "the output as a whole" for each in vote.contested)
        message = f"no value passed the vote for {shortened(fields, 300)}"
        lenient = verify.model_copy(update={"on_tie": "majority"})
        could_stand = verify.on_tie != "majority" and (
            len(vote_by_field(in_order(case), lenient, can_draw=False).contested)
            < len(vote.contested)
        )
        hint = '. With verify.on_tie set to "majority", what most agents gave could stand'
        return message + hint * could_stand
    if fault := fault_of(vote.output, case.order.brief.output_schema):
        return f"each field passed its vote, but together they fail: {fault}"
    is_expected = case.expected is None or verify.compare.agree(case.expected, vote.output)
    return None if is_expected else UNEXPECTED
