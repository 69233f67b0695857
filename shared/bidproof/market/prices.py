"""How much may be paid: where a task sets no `max_price`, and when a person decides."""

from collections.abc import Collection, Iterable
from statistics import median_low

from bidproof.market.messages import SignedAnswer
from bidproof.protocol.tasks import Verify

DEAREST_RATIO = 100


def dearest_ordinary(prices: Iterable[tuple[str, int]]) -> int:
    """Of these owners' prices, the highest that is within reach of the usual one.

    That is the middle owner's price, which a minority can move neither up nor down.
    """
    listed = sorted(prices, key=lambda pair: pair[1], reverse=True)
    lowest_by_owner = dict(listed)
    bound = DEAREST_RATIO * max(1, median_low(lowest_by_owner.values() or [0]))
    return next((price for _, price in listed if price <= bound), 0)


def dearest_decision(verify: Verify, answers: Collection[SignedAnswer]) -> int:
    """The most that a person's choice could pay, given each owner's latest answer."""
    if not verify.recomputes:
        return max((answer.price for answer in answers), default=0)
    compare = verify.compare
    if compare.abs_tol or compare.rel_tol or compare.by_field:  # all may partly agree with it
        return sum(answer.price for answer in answers)
    return max(
        (sum(a.price for a in answers if compare.agree(a.output, b.output)) for b in answers),
        default=0,
    )
