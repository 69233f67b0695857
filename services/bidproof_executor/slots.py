"""Lets at most `slots` jobs run at once, verifications first."""

import asyncio
from collections import Counter, defaultdict, deque
from collections.abc import Mapping
from itertools import count


class Slots:
    def __init__(self, total: int, per_capability: Mapping[str, int]) -> None:
        self._free = total
        self._limits = per_capability
        self._running: Counter[str] = Counter()
        self._arrivals = count()
        # By whether it is an execution, and capability.
        self._lines: defaultdict[tuple[bool, str], deque[tuple[int, asyncio.Future[None]]]] = (
            defaultdict(deque)
        )

    async def acquire(self, capability: str, *, verifying: bool) -> None:
        turn: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._lines[not verifying, capability].append((next(self._arrivals), turn))
        self._admit()
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self.release(capability)
            raise

    def release(self, capability: str) -> None:
        self._free += 1
        self._running[capability] -= 1
        self._admit()

    def _admit(self) -> None:
        while self._free:
            fronts = [
                (executes, line[0][0], capability)
                for (executes, capability), line in self._lines.items()
                if line and self._running[capability] < self._limits[capability]
            ]
            if not fronts:
                return
            executes, _, capability = min(fronts)
            _, turn = self._lines[executes, capability].popleft()
            if not turn.cancelled():
                self._free -= 1
                self._running[capability] += 1
                turn.set_result(None)
