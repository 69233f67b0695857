"""Ends asyncio tasks for certain."""

import asyncio
from typing import Any

_AGAIN_SECONDS = 3


async def end(*tasks: asyncio.Task[Any]) -> None:
    """Cancel until they have ended. Before Python 3.12, `wait_for` can swallow a cancel."""
    while running := [task for task in tasks if task.cancel()]:
        await asyncio.wait(running, timeout=_AGAIN_SECONDS)
