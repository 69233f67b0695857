"""Waits on a condition, where a sleep would be slow or flaky."""

import asyncio
import inspect
from collections.abc import Callable
from typing import Any

PATIENCE_SECONDS = 30


async def until(condition: Callable[[], Any], timeout: float = PATIENCE_SECONDS) -> Any:
    """Call `condition` again and again until it gives a true value, and return that value.

    It may be async. Raises `TimeoutError` after `timeout` seconds.
    """
    async with asyncio.timeout(timeout):
        while True:
            value = condition()
            if result := (await value if inspect.isawaitable(value) else value):
                return result
            await asyncio.sleep(0.01)
