"""What to deliver, what to review first and how large a sample to draw.

Advice only saves reviews. Whatever it says, `rule` keeps the certificate valid.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256
from math import sqrt

from bidproof.certificates import rule
from bidproof.certificates.forecast import AttemptPlan, Forecast
from bidproof.certificates.guesses import Guess, guess

# The pilot is the least of a share of the rows, a multiple of their square root, and a number.
_PILOT_SHARE, _PILOT_ROOTS, _MOST_PILOT = 0.08, 0.8, 80
_RANDOM_IN_PILOT, _RANDOM_LATER = 0.6, 0.08
# After the pilot, in multiples of it: a round is held with fewer truths than the first number, and
# brings them to between the two. So it is never held twice.
_ROUNDS = ((2, 5), (6, 20))
_SURE_SHARE = 0.6  # of the rows that are not expected to stand: these are reviewed in any case
_TELLING_DOUBT = 0.2  # the truth of a safer row teaches too little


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
        self._doubtful = sum(guesses[row].doubt > _TELLING_DOUBT for row in self._order)
        self._forecast = Forecast([guesses[row].doubt for row in self._order], seen)

    def advise(self, accuracy: float, risk: float) -> Advice:
        plan = self._forecast.plan(rule.allowed_errors(len(self._best), accuracy), risk)
        lessons = self._lessons(plan)
        # A row that would have stood is reviewed if it is a lesson, or else if it is sampled.
        standing = self._order[: len(self._order) - plan.tail]
        spared = sum(row not in lessons for row in standing)
        sampled = round(spared * plan.sample / max(len(self._order), 1))
        reviews = len(self._unanswered) + len(self._order) - spared + sampled
        first = _mixed([*self._unanswered, *lessons], salt=b"first")
        return Advice(self._best, self._order, first, plan.sample, reviews)

    def _lessons(self, plan: AttemptPlan) -> set[int]:
        """The rows whose truths would improve the answers, the order and the plan."""
        if not plan.sample:
            return set()
        answered = self._seen + len(self._order)
        pilot = round(min(_PILOT_SHARE * answered, _PILOT_ROOTS * sqrt(answered), _MOST_PILOT))
        sure = min(round(_SURE_SHARE * plan.tail), self._doubtful)
        if self._seen < pilot:
            return self._pick(pilot - self._seen, _RANDOM_IN_PILOT, sure)
        for fewest, most in _ROUNDS:
            if self._seen < fewest * pilot <= self._seen + sure:
                return self._pick(min(most * pilot - self._seen, sure), _RANDOM_LATER, sure)
        return set()

    def _pick(self, count: int, random_share: float, last: int) -> set[int]:
        """Some rows from anywhere. The rest are spread over the doubtful end of the order."""
        wanted = round(count * (1 - random_share))
        end = set(self._order[len(self._order) - max(last, wanted) :])
        doubtful = set([row for row in self._mixed if row in end][:wanted])
        return doubtful.union([row for row in self._mixed if row not in doubtful][: count - wanted])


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
