"""How many reviews a sample of a given size leads to, and so which size to draw.

The doubts may be far off, above all on the safest rows, where agents share mistakes. So reviews
are averaged over scenarios, each weighted by how well it explains the truths seen so far.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from math import erfc, exp, log, sqrt
from operator import mul
from typing import NamedTuple

from bidproof.certificates import rule
from bidproof.certificates.agent_errors import shares

# The share of rows that are wrong however safe they look, and how usual each is.
_FLOORS = {0: 3, 0.005: 2, 0.015: 2, 0.03: 2, 0.06: 2, 0.1: 1.5, 0.16: 0.7, 0.25: 0.3}
_FLOORS |= {0.4: 0.1, 0.6: 0.05, 0.8: 0.03, 0.98: 0.03}
_SHIFTS = (-4, -2.5, -1.5, -1, -0.6, -0.3, 0, 0.3, 0.6, 1, 1.5, 2.5)  # of the log odds of a doubt
_SHIFT_SPREAD = 1.0
_STRETCHES = 48
_NEGLIGIBLE = 5e-4
_GOING_WELL = 0.2  # the share of scenarios that go better still


class Plan(NamedTuple):
    sample: int
    reviews: float  # the sample included
    tail: float  # the doubtful rows that will not stand
    least_tail: float  # the same, if things go well


class _Scenario(NamedTuple):
    floor: float
    shift: float

    def wrong(self, doubt: float) -> float:
        odds = exp(self.shift) * doubt
        return max(self.floor, odds / (odds + 1 - doubt))


class Forecast:
    def __init__(self, doubts: Sequence[float], seen: Sequence[tuple[float, bool]]) -> None:
        """`doubts` ascend. `seen` has, for rows with truths, the doubt and whether it was wrong."""
        self._rows = len(doubts)
        edges = sorted({self._rows * step // _STRETCHES for step in range(_STRETCHES + 1)})
        self._stretches = list(pairwise(edges))
        means = [sum(doubts[start:end]) / (end - start) for start, end in self._stretches]
        # For each scenario, the errors that lie before the middle of each stretch.
        self._errors = []
        for scenario, weight in _weighted(seen):
            before, total = [], 0.0
            for (start, end), doubt in zip(self._stretches, means, strict=True):
                errors = (end - start) * scenario.wrong(doubt)
                before.append(total + errors / 2)
                total += errors
            self._errors.append((weight, before))

    def plan(self, allowed: int, risk: float) -> Plan:
        """The one with the fewest expected reviews."""
        unsampled = max(self._rows - allowed, 0)
        best = Plan(0, unsampled, unsampled, unsampled)
        for sample, tolerated in self._samples(allowed, risk):
            if sample >= best.reviews:
                break
            tails = self._tails(allowed, sample, tolerated)
            tail = sum(rows * weight for rows, weight in tails)
            reviews = sample + tail * (1 - sample / self._rows)
            if reviews < best.reviews:
                best = Plan(sample, reviews, tail, _quantile(tails, _GOING_WELL))
        return best

    def _samples(self, allowed: int, risk: float) -> Iterator[tuple[int, int]]:
        """The smallest samples that tolerate ever more errors. Sizes between them gain nothing."""
        tolerated = 0
        while risk > 0 and (wrong := allowed + 1 + tolerated) <= self._rows:

            def is_enough(sample: int, found: int = tolerated, wrong: int = wrong) -> bool:
                return rule.chance_of_at_most(found, self._rows, wrong, sample) < risk * 0.999999

            yield bisect_left(range(self._rows), True, key=is_enough), tolerated
            tolerated += 1 + tolerated // 6

    def _tails(self, allowed: int, sample: int, tolerated: int) -> list[tuple[float, float]]:
        """For each scenario, the rows that are expected not to stand, and its weight."""
        at_stake = [max(end - max(start, allowed), 0) for start, end in self._stretches]
        rate = sample / self._rows
        tails = []
        for weight, before in self._errors:
            chances = [_chance_of_more(tolerated, errors * rate) for errors in before]
            tails.append((sum(map(mul, at_stake, chances)), weight))
        return tails


def _quantile(weighted: Sequence[tuple[float, float]], share: float) -> float:
    values, weights = zip(*sorted(weighted), strict=True)
    return float(values[bisect_left(list(accumulate(weights)), share)])


def _weighted(seen: Sequence[tuple[float, bool]]) -> list[tuple[_Scenario, float]]:
    outcomes = Counter((_rounded(doubt), is_wrong) for doubt, is_wrong in seen)
    scenarios = [_Scenario(floor, shift) for floor in _FLOORS for shift in _SHIFTS]
    scores = []
    for scenario in scenarios:
        score = log(_FLOORS[scenario.floor]) - (scenario.shift / _SHIFT_SPREAD) ** 2 / 2
        for (doubt, is_wrong), count in outcomes.items():
            wrong = scenario.wrong(doubt)
            score += count * log(wrong if is_wrong else 1 - wrong)
        scores.append(score)
    kept = [pair for pair in zip(scenarios, shares(scores), strict=True) if pair[1] > _NEGLIGIBLE]
    total = sum(weight for _, weight in kept)
    return [(scenario, weight / total) for scenario, weight in kept]


def _rounded(doubt: float) -> float:
    """To a quarter in log odds, and away from certainty."""
    doubt = min(max(doubt, 1e-4), 1 - 1e-4)
    return 1 / (1 + exp(-round(4 * log(doubt / (1 - doubt))) / 4))


def _chance_of_more(count: int, mean: float) -> float:
    """That a Poisson variable exceeds `count`, as Wilson and Hilferty approximate it."""
    variance = 1 / (9 * (count + 1))
    return erfc((1 - variance - (mean / (count + 1)) ** (1 / 3)) / sqrt(2 * variance)) / 2
