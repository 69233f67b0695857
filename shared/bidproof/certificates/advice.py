"""What to deliver, what to review first and how large a sample to draw.

Advice only saves reviews. Whatever it says, `rule` keeps the certificate valid.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256

from bidproof.certificates import rule
from bidproof.certificates.forecast import Forecast, Plan
from bidproof.certificates.guesses import Guess, guess

_PILOT = 40
_PILOT_SHARE = 0.06  # of a small file
_RANDOM_SHARE = 0.4  # of the pilot; the rest are doubtful rows
# After the pilot, in multiples of it: a round is held with fewer truths than the first number, and
# brings them to between the two. So it is never held twice.
_ROUNDS = ((2, 6), (8, 30))
_SURE_SHARE = 0.7  # of the rows that are not expected to stand: these are reviewed in any case


@dataclass(frozen=True)
class Advice:
    best: list[str | None]  # for every row, a label that an agent gave it; None if none did
    order: list[int]  # the rows that have answers and no truth, safest first
    review_first: list[int]  # to review before freezing; empty means freeze now
    sample: int  # how many rows of `order` to draw if it is frozen now
    likely_reviews: int  # all reviews still to come, `review_first` included


def advise(
    rows: Sequence[Mapping[str, str]], truths: Mapping[int, str], accuracy: float, risk: float
) -> Advice:
    """`rows` map agents to their labels, and `truths` are the rows known or reviewed so far."""
    return _Adviser(rows, truths).advise(accuracy, risk)


def likely_reviews(
    rows: Sequence[Mapping[str, str]],
    truths: Mapping[int, str],
    accuracies: Sequence[float],
    risk: float,
) -> list[int]:
    """The reviews that each of several targets is likely to take."""
    adviser = _Adviser(rows, truths)
    return [adviser.advise(accuracy, risk).likely_reviews for accuracy in accuracies]


def best_answers(rows: Sequence[Mapping[str, str]], truths: Mapping[int, str]) -> list[str | None]:
    """For every row, the likeliest of the labels that agents gave it."""
    return _best(rows, truths, guess(rows, truths))


class _Adviser:
    """Holds what does not depend on the target."""

    def __init__(self, rows: Sequence[Mapping[str, str]], truths: Mapping[int, str]) -> None:
        guesses = guess(rows, truths)
        self._best = _best(rows, truths, guesses)
        self._unanswered = [row for row, said in enumerate(rows) if not said and row not in truths]
        self._mixed = _mixed(row for row in guesses if row not in truths)
        # Rounded, so that rows that are alike stay mixed whatever the last digits say.
        self._order = sorted(self._mixed, key=lambda row: round(guesses[row].doubt, 9))
        seen = [(one.doubt, one.label != truths[at]) for at, one in guesses.items() if at in truths]
        self._seen = len(seen)
        self._forecast = Forecast([guesses[row].doubt for row in self._order], seen)

    def advise(self, accuracy: float, risk: float) -> Advice:
        plan = self._forecast.plan(rule.allowed_errors(len(self._best), accuracy), risk)
        lessons = self._lessons(plan)
        # A row costs a review more for coming first only if it would have stood unsampled.
        standing = self._order[: round(len(self._order) - plan.tail)]
        extra = len(lessons.intersection(standing)) * (1 - plan.sample / max(len(self._order), 1))
        reviews = len(self._unanswered) + max(round(plan.reviews + extra), len(lessons))
        first = _mixed([*self._unanswered, *lessons], salt=b"first")
        return Advice(self._best, self._order, first, plan.sample, reviews)

    def _lessons(self, plan: Plan) -> set[int]:
        """The rows whose truths would improve the answers, the order and the plan."""
        if not plan.sample:
            return set()
        pilot = min(_PILOT, round(_PILOT_SHARE * (self._seen + len(self._order))))
        sure = round(_SURE_SHARE * plan.least_tail)
        if self._seen < pilot:
            wanted = pilot - self._seen
            doubtful = self._among_last(max(sure, wanted), round(wanted * (1 - _RANDOM_SHARE)))
            others = [row for row in self._mixed if row not in doubtful]
            return doubtful.union(others[: wanted - len(doubtful)])
        for fewest, most in _ROUNDS:
            if self._seen < fewest * pilot <= self._seen + sure:
                return self._among_last(sure, most * pilot - self._seen)
        return set()

    def _among_last(self, last: int, count: int) -> set[int]:
        """Spread over the doubtful end, which teaches more than its very last rows do."""
        doubtful = set(self._order[max(len(self._order) - last, 0) :])
        return set([row for row in self._mixed if row in doubtful][:count])


def _best(
    rows: Sequence[Mapping[str, str]], truths: Mapping[int, str], guesses: Mapping[int, Guess]
) -> list[str | None]:
    best = [guesses[row].label if row in guesses else None for row in range(len(rows))]
    for row, truth in truths.items():
        if truth in rows[row].values():
            best[row] = truth
    return best


def _mixed(rows: Iterable[int], salt: bytes = b"") -> list[int]:
    """In an order that looks random, and is the same on every call."""
    return sorted(rows, key=lambda row: sha256(b"%b/%d" % (salt, row)).digest())
