"""Which rows may stand unreviewed, so that no more than a share of a file is wrong.

The rows that nobody has reviewed are frozen, each with one answer, in an order from safest to most
doubtful. Only then is a sample of them drawn and reviewed. Walk from the safest row to the sample's
first error beyond those that are tolerated: the rows before it stand, and the rest are reviewed.

Too many errors can remain only if the sample caught too few of the earliest ones. The draw is the
only chance involved, so neither shared mistakes nor collusion can break the bound.
"""

import heapq
from collections.abc import Iterable
from fractions import Fraction
from hashlib import sha256
from math import exp, floor, lgamma

RISK = 0.05
# A first attempt is nearly always the only one. Each later one gets half of what is left.
_FIRST_SHARE, _LATER_SHARE = 0.9, 0.5
# So that rounding never decides, and every machine comes to the same result.
_MARGIN = 1 - 1e-9


def allowed_errors(rows: int, accuracy: float) -> int:
    return floor((1 - Fraction(str(accuracy))) * rows)


def share_of_risk(risk: float, spent: float) -> float:
    """What the next attempt may use. All attempts on a batch together stay within `risk`."""
    return max(risk - spent, 0) * (_LATER_SHARE if spent else _FIRST_SHARE)


def tolerated_errors(frozen: int, allowed: int, sample: int, risk: float) -> int:
    """How many errors of the sample the standing rows may hold. -1 if it proves nothing."""
    for found in range(sample + 1):
        wrong = allowed + 1 + found
        if wrong > frozen:
            return sample
        if chance_of_at_most(found, frozen, wrong, sample) > risk * _MARGIN:
            return found - 1
    return sample


def draw(seed: bytes, frozen: int, sample: int) -> list[int]:
    """The places of the sample, in the order drawn: those with the lowest hashes."""
    return heapq.nsmallest(
        sample, range(frozen), key=lambda place: sha256(b"%b/%d" % (seed, place)).digest()
    )


def standing_rows(frozen: int, allowed: int, tolerated: int, errors: Iterable[int]) -> int:
    """How many of the safest rows stand, given the places of the sample's errors."""
    places = [*sorted(errors), frozen]
    walked = places[min(tolerated, len(places) - 1)] if tolerated >= 0 else 0
    return min(max(walked, allowed), frozen)


def chance_of_at_most(found: int, rows: int, wrong: int, sample: int) -> float:
    """That a sample of rows, some of them wrong, holds no more than `found` of those."""
    right = rows - wrong
    fewest, most = max(0, sample - right), min(wrong, sample)
    if not fewest <= found < most:
        return float(found >= most)
    if found * rows > wrong * sample:  # sum the tail, whose terms shrink
        return 1 - chance_of_at_most(sample - found - 1, rows, right, sample)
    term = exp(_log_ways(wrong, found) + _log_ways(right, sample - found) - _log_ways(rows, sample))
    total = term
    for count in range(found, fewest, -1):
        term *= count * (right - sample + count) / ((wrong - count + 1) * (sample - count + 1))
        total += term
        if term <= total * 1e-16:
            break
    return total


def interval(right: int, sample: int, rows: int, risk: float) -> tuple[float, float]:
    """The exact bounds on the share of rows that are right, each missed with half the risk."""

    def most(seen: int) -> int:
        low, high = seen, rows - (sample - seen)
        while low < high:
            middle = (low + high + 1) // 2
            if chance_of_at_most(seen, rows, middle, sample) > risk / 2:
                low = middle
            else:
                high = middle - 1
        return low

    return 1 - most(sample - right) / rows, most(right) / rows


def _log_ways(among: int, chosen: int) -> float:
    return lgamma(among + 1) - lgamma(chosen + 1) - lgamma(among - chosen + 1)
