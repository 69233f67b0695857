"""When the next request may go to a model's server."""

import asyncio
import math
import time
from contextlib import suppress

FIRST_PAUSE_SECONDS = 1.0
LONGEST_PAUSE_SECONDS = 60.0


class Pace:
    """Spaces requests evenly. While the server is in trouble, one goes out per pause."""

    def __init__(self, requests_per_minute: float | None) -> None:
        self._spacing = 60 / requests_per_minute if requests_per_minute else 0.0
        self._pause = 0.0
        self._last_turn = -math.inf
        self._last_trouble = -math.inf
        self._not_before = -math.inf
        self._line = asyncio.Lock()
        self._recovered = asyncio.Event()

    async def wait_turn(self) -> None:
        async with self._line:
            while (left := self._next_turn() - time.monotonic()) > 0:
                self._recovered.clear()
                with suppress(TimeoutError):
                    async with asyncio.timeout(left):
                        await self._recovered.wait()
            self._last_turn = time.monotonic()

    def slow_down(self, sent_at: float, retry_after: float | None) -> float:
        """Pause, twice as long as last time and no less than asked. Returns the seconds."""
        now = time.monotonic()
        # Requests that were in flight together met the same trouble, and count once.
        if sent_at > self._last_trouble:
            self._pause = min(2 * self._pause or FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS)
            self._last_trouble = now
        self._not_before = max(self._not_before, now + max(self._pause, retry_after or 0))
        return self._not_before - now

    def recover(self, sent_at: float) -> None:
        if sent_at > self._last_trouble:
            self._pause = 0
            self._recovered.set()

    def _next_turn(self) -> float:
        return max(self._not_before, self._last_turn + max(self._spacing, self._pause))
