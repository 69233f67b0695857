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


class Slots:
    def __init__(self, total: int, per_capability: Mapping[str, int]) -> None:
        self._free = total
        self._limits = per_capability
        self._running: Counter[str] = Counter()
        self._arrivals = count()
        self._lock = threading.Lock()
        # By whether it is an execution, and capability.
        self._lines: defaultdict[tuple[bool, str], deque[tuple[int, Turn, Callable[[], None]]]] = (
            defaultdict(deque)
        )

    def line_up(self, turn: "Turn", start: Callable[[], None]) -> None:
        with self._lock:
            line = self._lines[not turn.verifying, turn.capability]
            line.append((next(self._arrivals), turn, start))
            self._admit()

    def end(self, turn: "Turn") -> None:
        with self._lock:
            turn.is_over = True
            if turn.has_slot:
                turn.has_slot = False
                self._free += 1
                self._running[turn.capability] -= 1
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
            _, turn, start = self._lines[executes, capability].popleft()
            if not turn.is_over:
                turn.has_slot = True
                self._free -= 1
                self._running[capability] += 1
                start()


class Turn:
    """One job's place in line, and then its slot."""

    def __init__(self, slots: Slots, capability: str, *, verifying: bool) -> None:
        self.capability = capability
        self.verifying = verifying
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
