"""Which answers and reviews count for or against a result."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from bidproof.market.messages import SignedAnswer, Vote
from bidproof.protocol import consensus
from bidproof.protocol.compare import same_answer
from bidproof.protocol.files import FileRef
from bidproof.protocol.tasks import Verify
from bidproof.protocol.work import Review
from bidproof_verifier.state import Case


def agree(verify: Verify, one: SignedAnswer, other: SignedAnswer) -> bool:
    return one.result_hash == other.result_hash or same_answer(verify.compare, one, other)


def recomputations(case: Case) -> list[tuple[SignedAnswer, bool]]:
    """The answers of the owners that were drawn, in order, and whether each agrees."""
    result, verify = case.result, case.order.verify
    return [(answer, agree(verify, result, answer)) for answer in _drawn_answers(case)]


def ballot_of(case: Case) -> list[int]:
    verify = case.order.verify
    if verify.reviews:
        return consensus.ballot_of_reviews(vote.agrees for vote in votes(case))
    return consensus.ballot_of_answers(case.result, _drawn_answers(case), partial(agree, verify))


def votes(case: Case) -> list[Vote]:
    """In the order of the draw. Under `both`, an answer that agrees needs its review to count."""
    verify = case.order.verify
    if not verify.recomputes:
        return [_reviewed(case.reviews[owner]) for owner in _others(case) if owner in case.reviews]
    cast = []
    for answer, agrees in recomputations(case):
        if not (agrees and verify.reviews):
            cast.append(_vote(answer, agrees, answer.price))
        elif review := case.reviews.get(answer.owner):
            cast.append(_reviewed(review, recomputing_price=answer.price))
    return cast


def in_order(case: Case) -> list[SignedAnswer]:
    """The result, and then the answers that were drawn."""
    return [case.result, *_drawn_answers(case)]


def votes_on(case: Case, output: Any, files: Mapping[str, FileRef]) -> list[Vote]:
    """How each verifier's answer compares with an assembled result."""
    compare = case.order.verify.compare
    return [Vote.on(output, files, answer, compare) for answer in _drawn_answers(case)]


def earlier_results(case: Case) -> list[Vote]:
    """The rejected results of owners that have no vote, held against the present one."""
    return [
        _vote(answer, agree(case.order.verify, case.result, answer), answer.price)
        for owner, answer in case.results.items()
        if owner != case.executor and owner not in case.drawn
    ]


def _drawn_answers(case: Case) -> list[SignedAnswer]:
    given = (case.verdicts.get(owner) or case.results.get(owner) for owner in _others(case))
    return [answer for answer in given if answer]


def _others(case: Case) -> list[str]:
    # Under `confidence` every answer is weighed, however its owner came by the task.
    owners = case.answers if case.order.verify.confidence else case.drawn
    return [owner for owner in owners if owner != case.executor]


def _reviewed(answer: SignedAnswer, recomputing_price: int = 0) -> Vote:
    review = Review.from_python(answer.output)
    price = answer.price + recomputing_price * review.approved
    return _vote(answer, review.approved, price, review.evidence)


def _vote(answer: SignedAnswer, agrees: bool, price: int, evidence: str | None = None) -> Vote:
    return Vote(
        work=answer.work,
        agent=answer.agent,
        owner=answer.owner,
        round=answer.round,
        price=price,
        agrees=agrees,
        evidence=evidence,
    )
