"""How many reviews a sample of a given size leads to, and so which size to draw.

The doubts may be far off, above all on the safest rows, where agents share mistakes. So reviews
are averaged over scenarios, each weighted by how well it explains the truths seen so far.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise, product
from math import erfc, exp, log, sqrt
from typing import NamedTuple

from bidproof.certificates import rule
from bidproof.certificates.agent_errors import shares

# A scenario shifts the log odds of doubts, gives the low ones a slope, and sets a floor: the share
# of rows that are wrong however safe they look. The numbers after the colons say how usual each is.
_SLOPES = {0.25: 1, 0.45: 2, 0.7: 3, 1: 4, 1.4: 3, 2: 2, 3: 1}
_SHIFTS = {-1.2: 0.5, -0.7: 1.5, -0.3: 3, 0: 4, 0.3: 3, 0.7: 1.5, 1.2: 0.5}
_FLOORS = {0: 12, 0.01: 3, 0.03: 2, 0.06: 1.5, 0.1: 1, 0.16: 0.4, 0.25: 0.2, 0.5: 0.1, 0.98: 0.05}
_SAFE_ODDS = -1.0  # the slope starts here, as doubtful rows say little about safe ones
_NEGLIGIBLE = 1e-4
_STRETCHES = 48
_STEPS_PER_FOLD = 40  # counts of errors are told apart to one part in so many


class AttemptPlan(NamedTuple):
    sample: int
    tail: int  # the doubtful rows that are likely not to stand: the median over scenarios


class _Scenario(NamedTuple):
    slope: float
    shift: float
    floor: float

    def wrong(self, log_odds: float) -> float:
        bent = log_odds + self.shift + (self.slope - 1) * min(log_odds - _SAFE_ODDS, 0)
        return max(self.floor, 1 / (1 + exp(-bent)))


class Forecast:
    def __init__(self, doubts: Sequence[float], seen: Sequence[tuple[float, bool]]) -> None:
        """`doubts` ascend. `seen` has, for rows with truths, the doubt and whether it was wrong."""
        self._rows = len(doubts)
        edges = sorted({self._rows * step // _STRETCHES for step in range(_STRETCHES + 1)})
        self._stretches = list(pairwise(edges))
        odds = [_log_odds(sum(doubts[start:end]) / (end - start)) for start, end in self._stretches]
        # Each scenario's weight, and the errors that it puts before the middle of each stretch.
        self._scenarios: list[tuple[float, list[float]]] = []
        for scenario, weight in _weighted(seen):
            before, total = [], 0.0
            for (start, end), log_odds in zip(self._stretches, odds, strict=True):
                errors = (end - start) * scenario.wrong(log_odds)
                before.append(exp(_rounded(log(total + errors / 2), _STEPS_PER_FOLD)))
                total += errors
            self._scenarios.append((weight, before))

    def plan(self, allowed: int, risk: float) -> AttemptPlan:
        """The sample that leads to the fewest reviews on average."""
        at_stake = [max(end - max(start, allowed), 0) for start, end in self._stretches]
        rows_behind: dict[float, float] = defaultdict(float)  # so many errors, over all scenarios
        for weight, before in self._scenarios:
            for rows, errors in zip(at_stake, before, strict=True):
                rows_behind[errors] += weight * rows

        def falls(sample: int, tolerated: int) -> dict[float, float]:
            rate = sample / self._rows
            return {errors: _chance_of_more(tolerated, errors * rate) for errors in rows_behind}

        fewest: float = sum(at_stake)
        best = None
        for sample, tolerated in self._samples(allowed, risk):
            if sample >= fewest:
                break
            chance = falls(sample, tolerated)
            tail = sum(rows * chance[errors] for errors, rows in rows_behind.items())
            if (reviews := sample + tail * (1 - sample / self._rows)) < fewest:
                fewest, best = reviews, (sample, chance)
        if best is None:
            return AttemptPlan(0, sum(at_stake))
        sample, chance = best
        tails = [
            (sum(rows * chance[errors] for rows, errors in zip(at_stake, before, strict=True)), w)
            for w, before in self._scenarios
        ]
        return AttemptPlan(sample, round(_median(tails)))

    def _samples(self, allowed: int, risk: float) -> Iterator[tuple[int, int]]:
        """The smallest samples that tolerate ever more errors. Sizes between them gain nothing."""
        tolerated = 0
        while risk > 0 and (wrong := allowed + 1 + tolerated) <= self._rows:

            def is_enough(sample: int, found: int = tolerated, wrong: int = wrong) -> bool:
                return rule.chance_of_at_most(found, self._rows, wrong, sample) < risk * 0.999999

            yield bisect_left(range(self._rows), True, key=is_enough), tolerated
            tolerated += 1 + tolerated // 6


def _weighted(seen: Sequence[tuple[float, bool]]) -> list[tuple[_Scenario, float]]:
    outcomes = Counter((_rounded(_log_odds(doubt), 4), is_wrong) for doubt, is_wrong in seen)
    scenarios = [_Scenario(*parts) for parts in product(_SLOPES, _SHIFTS, _FLOORS)]
    scores = []
    for scenario in scenarios:
        score = log(_SLOPES[scenario.slope] * _SHIFTS[scenario.shift] * _FLOORS[scenario.floor])
        for (log_odds, is_wrong), count in outcomes.items():
            wrong = scenario.wrong(log_odds)
            score += count * log(wrong if is_wrong else 1 - wrong)
        scores.append(score)
    kept = [pair for pair in zip(scenarios, shares(scores), strict=True) if pair[1] > _NEGLIGIBLE]
    total = sum(weight for _, weight in kept)
    return [(scenario, weight / total) for scenario, weight in kept]


def _log_odds(doubt: float) -> float:
    doubt = min(max(doubt, 1e-4), 1 - 1e-4)
    return log(doubt / (1 - doubt))


def _rounded(value: float, steps: int) -> float:
    return round(value * steps) / steps


def _median(weighted: Sequence[tuple[float, float]]) -> float:
    values, weights = zip(*sorted(weighted), strict=True)
    return float(values[bisect_left(list(accumulate(weights)), 0.5)])


def _chance_of_more(count: int, mean: float) -> float:
    """That a Poisson variable exceeds `count`, as Wilson and Hilferty approximate it."""
    variance = 1 / (9 * (count + 1))
    return erfc((1 - variance - (mean / (count + 1)) ** (1 / 3)) / sqrt(2 * variance)) / 2
