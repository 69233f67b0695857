"""What the model's own odds have been worth on known answers, and so how much it may state."""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field
from math import exp, sqrt

from bidproof_verifier.trust.values import Reach

# Levels of support, evenly spaced in log odds, from 0.62 to 0.9997.
LEVELS = tuple(1 / (1 + exp(-step / 2)) for step in range(1, 17))
# Standard errors by which a measured accuracy is lowered.
_CAUTION = 1.7
# A level holds answers of more and less support. This marks the weaker ones down.
_SUPPORT_POWER = 0.15
_UNANCHORED = 0.5
# A target that fewer tasks than this can meet is called out of reach.
_SHARE_IN_REACH = 0.2
_LEAST_WORTH_NAMING = 0.6
_KEPT_PER_KNOWN_ANSWER = 0.9995
_MOST_KNOWN_ANSWERS = 1 / (1 - _KEPT_PER_KNOWN_ANSWER)


@dataclass(slots=True)
class Calibration:
    # Known answers: all that there were, and their faded count.
    given: int = 0
    known: float = 0.0
    # By level: known answers whose support came to reach it, and those whose leader was then wrong.
    reached: list[float] = field(default_factory=list)
    missed: list[float] = field(default_factory=list)

    def count(self, leads: Iterable[tuple[float, bool]]) -> None:
        """Take in a known answer, as the support and the rightness of its leader after each answer.

        A task stops at the first answer that is enough, so each level is scored at that moment.
        """
        kept = _KEPT_PER_KNOWN_ANSWER
        self.given += 1
        self.known = self.known * kept + 1
        self.reached = [count * kept for count in self.reached]
        self.missed = [count * kept for count in self.missed]
        level = 0
        for support, is_right in leads:
            while level < bisect_right(LEVELS, support):
                if level == len(self.reached):
                    self.reached.append(0.0)
                    self.missed.append(0.0)
                self.reached[level] += 1
                self.missed[level] += not is_right
                level += 1

    def confidence(self, support: float) -> float:
        """The support, less the share of such answers that may be wrong. It rises with support."""
        bounds = map(_lower_bound, self.reached[: bisect_right(LEVELS, support)], self.missed)
        return min(support, support**_SUPPORT_POWER * max([_UNANCHORED, *bounds]))

    def best(self, share: float = 0.0) -> float:
        """The confidence at the highest level that this share of the known answers has reached."""
        levels = sum(count >= share * self.known for count in self.reached)
        return self.confidence(LEVELS[levels - 1]) if levels else 0.0

    def reach(self, target: float) -> Reach | None:
        """None while the target is in reach."""
        if (best := self.best(_SHARE_IN_REACH)) >= target:
            return None
        return Reach(
            best if best >= _LEAST_WORTH_NAMING else None, self.given, self._needed(target)
        )

    def _needed(self, target: float) -> int | None:
        """How many known answers would show the target, if further ones go as these have."""
        if self.known < _fewest(0, min(target, 0.9)) or not self.reached:
            # Too few to go by, so this is what it takes if the agents miss none.
            return max(_fewest(0, target), self.given + 1)
        needs = [
            round(_fewest(missed / reached, target / share) * self.known / reached)
            for support, reached, missed in zip(LEVELS, self.reached, self.missed, strict=False)
            if reached >= _SHARE_IN_REACH * self.known
            and support > target
            and (share := support**_SUPPORT_POWER) * (1 - missed / reached) > target
        ]
        least = min(needs, default=_MOST_KNOWN_ANSWERS)
        return max(int(least), self.given + 1) if least < _MOST_KNOWN_ANSWERS else None


def _lower_bound(count: float, missed: float) -> float:
    """Wilson's, on the share that is right."""
    right = max(count - missed, 0.0)
    spread = _CAUTION * sqrt(right * missed / count + _CAUTION**2 / 4)
    return (right + _CAUTION**2 / 2 - spread) / (count + _CAUTION**2)


def _fewest(error: float, target: float) -> int:
    """The count at which `_lower_bound` passes the target, at this rate of error."""
    return int(_CAUTION**2 * target * (1 - target) / (1 - error - target) ** 2) + 1
