"""Which answers and reviews count for or against a result."""

from bidproof.comparing import same_answer
from bidproof.runtime.internal import SignedAnswer, Vote
from bidproof.tasks import Verify
from bidproof.work import Review
from bidproof_verifier.rules.court import Case


def agree(verify: Verify, one: SignedAnswer, other: SignedAnswer) -> bool:
    return one.result_hash == other.result_hash or same_answer(verify.compare, one, other)


def recomputations(case: Case, result: SignedAnswer) -> list[tuple[SignedAnswer, bool]]:
    """The other owners' answers, and whether each agrees with this one."""
    others = (answer for answer in case.answers.values() if answer is not result)
    return [(answer, agree(case.order.verify, result, answer)) for answer in others]


def votes(case: Case) -> list[Vote]:
    """Under `both`, an answer that agrees is no vote until its owner has reviewed too."""
    verify = case.order.verify
    if not verify.recomputes:
        return [_reviewed(review) for review in case.reviews.values()]
    cast = []
    for answer, agrees in recomputations(case, case.result):
        if not (agrees and verify.reviews):
            cast.append(_vote(answer, agrees, answer.price))
        elif review := case.reviews.get(answer.owner):
            cast.append(_reviewed(review, recomputing_price=answer.price))
    return cast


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
