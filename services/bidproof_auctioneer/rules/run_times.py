"""How long the latest runs of one scope took, from the award to the result. Kept in memory."""

from collections import deque

_RUNS_KEPT = 64
_RUNS_TO_JUDGE_BY = 3
_LATE_RATIO = 2
_NEWEST_WEIGHT = 0.25


class RunTimes:
    def __init__(self) -> None:
        self._latest: deque[float] = deque(maxlen=_RUNS_KEPT)
        self._sorted: list[float] | None = None
        self._by_agent: dict[str, float] = {}

    def note(self, agent: str, seconds: float) -> None:
        self._latest.append(seconds)
        usual = self._by_agent.get(agent, seconds)
        self._by_agent[agent] = usual + _NEWEST_WEIGHT * (seconds - usual)
        self._sorted = None

    def is_late(self, agent: str, seconds: float) -> bool:
        """Whether this run is far slower than nine in ten, or its agent's are as a rule."""
        if len(self._latest) < _RUNS_TO_JUDGE_BY:
            return False
        times = self._sorted = self._sorted or sorted(self._latest)
        usual, slow = times[len(times) // 2], times[(len(times) - 1) * 9 // 10]
        is_slow = self._by_agent.get(agent, 0) > _LATE_RATIO * usual
        return is_slow or seconds > _LATE_RATIO * slow

    def is_late_for_itself(self, agent: str, seconds: float) -> bool:
        """Whether it is late even by that agent's own runs, if it has had any."""
        return seconds > _LATE_RATIO * self._by_agent.get(agent, 0)
