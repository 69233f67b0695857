"""Lets at most `slots` jobs run at once, verifications first.

Any thread may give a slot back, and thereby starts the next job. So a thread that has finished a
quick job goes on to another without waiting for the event loop.
"""

import asyncio
import threading
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import count

# A job that must run alone takes every slot. It goes first, or it might never find them all free.
_ALONE, _VERIFYING, _EXECUTING = range(3)


class Slots:
    def __init__(self, total: int, per_capability: Mapping[str, int]) -> None:
        self._total = self._free = total
        self._limits = per_capability
        self._running: Counter[str] = Counter()
        self._arrivals = count()
        self._lock = threading.Lock()
        # By rank and capability.
        self._lines: defaultdict[tuple[int, str], deque[tuple[int, Turn, Callable[[], None]]]] = (
            defaultdict(deque)
        )

    def line_up(self, turn: "Turn", start: Callable[[], None]) -> None:
        with self._lock:
            line = self._lines[turn.rank, turn.capability]
            line.append((next(self._arrivals), turn, start))
            self._admit()

    def end(self, turn: "Turn") -> None:
        with self._lock:
            turn.is_over = True
            if turn.has_slot:
                turn.has_slot = False
                self._free += self._taken_by(turn)
                self._running[turn.capability] -= 1
            self._admit()

    def _admit(self) -> None:
        while self._free:
            fronts = [
                (rank, line[0][0], capability)
                for (rank, capability), line in self._lines.items()
                if line and (rank == _ALONE or self._running[capability] < self._limits[capability])
            ]
            if not fronts:
                return
            rank, _, capability = min(fronts)
            _, turn, start = self._lines[rank, capability][0]
            if not turn.is_over and self._taken_by(turn) > self._free:
                return
            self._lines[rank, capability].popleft()
            if not turn.is_over:
                turn.has_slot = True
                self._free -= self._taken_by(turn)
                self._running[capability] += 1
                start()

    def _taken_by(self, turn: "Turn") -> int:
        return self._total if turn.rank == _ALONE else 1


class Turn:
    """One job's place in line, and then its slot."""

    def __init__(
        self, slots: Slots, capability: str, *, verifying: bool, alone: bool = False
    ) -> None:
        self.capability = capability
        self.rank = _ALONE if alone else _VERIFYING if verifying else _EXECUTING
        self.has_slot = self.is_over = False
        self._slots = slots

    def when_due(self, start: Callable[[], None]) -> None:
        """Call `start`, which must not block, on whichever thread frees a slot."""
        if self.has_slot:
            start()
        else:
            self._slots.line_up(self, start)

    async def wait(self) -> None:
        loop, due = asyncio.get_running_loop(), asyncio.Event()

        def wake() -> None:
            with suppress(RuntimeError):  # the executor has shut down
                loop.call_soon_threadsafe(due.set)

        self.when_due(wake)
        await due.wait()

    def forgo(self) -> None:
        """Never start, but keep any slot until `end`."""
        self.is_over = True

    def end(self) -> None:
        """Give up the slot, or the place in line. A repeat does nothing."""
        self._slots.end(self)
