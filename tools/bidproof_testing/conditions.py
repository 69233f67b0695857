"""Waits on a condition, where a sleep would be slow or flaky."""

import asyncio
import inspect
import time
from collections.abc import Callable
from typing import Any

PATIENCE_SECONDS = 30
_SHORTEST_PAUSE_SECONDS = 0.01
_LONGEST_PAUSE_SECONDS = 0.05


async def until(condition: Callable[[], Any], timeout: float = PATIENCE_SECONDS) -> Any:
    """Call `condition` again and again until it gives a true value, and return that value.

    It may be async. Raises `TimeoutError` after `timeout` seconds.
    """
    began_at, pause = time.monotonic(), _SHORTEST_PAUSE_SECONDS
    async with asyncio.timeout(timeout):
        while True:
            value = condition()
            if inspect.isawaitable(value):
                value = await value
                # It asks the market, as a rule, which would take a third of a core in a long wait.
                pause = min(max(pause, (time.monotonic() - began_at) / 5), _LONGEST_PAUSE_SECONDS)
            if value:
                return value
            await asyncio.sleep(pause)
