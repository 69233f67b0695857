"""How promptly each verifier has been answering. It is kept in memory, and by scope."""

import math
from dataclasses import dataclass, field
from statistics import median_high

_STREAK = 3
_NEWEST_WEIGHT = 0.2
_LONGEST_PAUSE_SECONDS = 600


@dataclass(slots=True)
class Conduct:
    owner: str
    # From being drawn to its verdict, lately.
    seconds: float = math.inf
    # Since its last verdict: how often others did its work first, and the tasks that it failed.
    overtaken: int = 0
    failed: set[int] = field(default_factory=set)
    reports_errors: bool = False  # as against hanging, or going silent
    trials: int = 0
    trial_at: float = 0

    @property
    def is_slow(self) -> bool:
        """It is still drawn, but is asked only where the others leave the vote open."""
        return self.overtaken >= _STREAK

    @property
    def is_failing(self) -> bool:
        """It is drawn only where nobody else is left."""
        return len(self.failed) >= _STREAK

    def is_resting(self, now: float) -> bool:
        """Whether it is slow or failing, and its next trial as an ordinary verifier is not due."""
        return (self.is_slow or self.is_failing) and now < self.trial_at

    def note_verdict(self, seconds: float | None) -> None:
        if seconds is not None:
            usual = seconds if self.seconds == math.inf else self.seconds
            self.seconds = usual + _NEWEST_WEIGHT * (seconds - usual)
        self.overtaken = self.trials = 0
        self.failed.clear()

    def note_failure(self, task: int, *, reported: bool) -> None:
        self.reports_errors = reported
        if not self.is_failing:
            self.failed.add(task)

    def rest(self, now: float, pause_seconds: float) -> None:
        self.trial_at = now + min(pause_seconds * 2 ** min(self.trials, 20), _LONGEST_PAUSE_SECONDS)


def usual_seconds(conducts: dict[str, Conduct]) -> float:
    """The middle owner's time. One that has never answered counts as endless, or the first to
    answer would set the pace.
    """
    by_owner: dict[str, float] = {}
    for conduct in conducts.values():
        by_owner[conduct.owner] = min(conduct.seconds, by_owner.get(conduct.owner, math.inf))
    return median_high(by_owner.values() or [math.inf])
