"""The capabilities whose handlers have said that they cannot work, and when each tries again."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Coroutine
from dataclasses import dataclass, field
from typing import Any, TypeVar

import structlog

from bidproof.agent.job import CannotWork
from bidproof.protocol.json_values import storable

FIRST_STOP_SECONDS = 60.0
_LONGEST_STOP_SECONDS = 600.0

T = TypeVar("T")
log = structlog.get_logger()


@dataclass
class _Stop:
    reason: str = ""
    seconds: float = 0
    until: float = 0
    begun: asyncio.Event = field(default_factory=asyncio.Event)


class Stops:
    def __init__(self) -> None:
        self._stops: defaultdict[str, _Stop] = defaultdict(_Stop)

    def reason(self, capability: str) -> str | None:
        stop = self._stops[capability]
        return stop.reason if time.monotonic() < stop.until else None

    def begin(self, capability: str, reason: str) -> None:
        if self.reason(capability):
            return
        stop = self._stops[capability]
        stop.reason = storable(reason) or "its handler cannot work"
        stop.seconds = min(2 * stop.seconds or FIRST_STOP_SECONDS, _LONGEST_STOP_SECONDS)
        stop.until = time.monotonic() + stop.seconds
        stop.begun.set()
        stop.begun = asyncio.Event()
        log.warning("agent_stopped", capability=capability, seconds=stop.seconds)

    def note_success(self, capability: str) -> None:
        self._stops[capability].seconds = 0

    def end_all(self) -> None:
        for stop in self._stops.values():
            stop.until = stop.seconds = 0

    def check(self, capability: str) -> None:
        if reason := self.reason(capability):
            raise CannotWork(reason)

    async def unless_stopped(self, capability: str, waiting: Coroutine[Any, Any, T]) -> T:
        """A job may wait minutes for its turn, and must not keep its task for that long."""
        stop = self._stops[capability]
        result, begun = asyncio.create_task(waiting), asyncio.create_task(stop.begun.wait())
        try:
            await asyncio.wait([result, begun], return_when=asyncio.FIRST_COMPLETED)
            if not result.done():
                raise CannotWork(stop.reason)
            return result.result()
        finally:
            result.cancel()
            begun.cancel()
