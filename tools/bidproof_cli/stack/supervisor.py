"""Keeps processes running."""

import asyncio
import time
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from typing import Self

from bidproof.errors import SetupError
from bidproof_cli.stack.process import Process

_POLL_SECONDS = 0.5
_PAUSE_SECONDS = 0.1
# A process keeps dying when it has ended this often, each time before it was steady.
_DEATHS_IN_A_ROW = 5
_STEADY_SECONDS = 20
_MAX_PAUSE_SECONDS = 5


class Supervisor:
    """Restarts what dies. On exit, it stops groups in the reverse of the order they started in."""

    def __init__(self, report: Callable[[str], None]) -> None:
        # One error each time that a process is found to keep dying. It is still tried again.
        self.failures: asyncio.Queue[SetupError] = asyncio.Queue()
        self._report = report
        self._keepers: list[asyncio.Task[None]] = []
        self._groups = AsyncExitStack()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        async with self._groups:
            for keeper in self._keepers:
                keeper.cancel()
            await asyncio.gather(*self._keepers, return_exceptions=True)

    async def start(self, *group: Process) -> None:
        self._groups.push_async_callback(_stop, group)
        starts = (process.start() for process in group)
        for outcome in await asyncio.gather(*starts, return_exceptions=True):
            if outcome is not None:
                raise outcome
        self._keepers += (asyncio.create_task(self._keep(process)) for process in group)

    async def _keep(self, process: Process) -> None:
        deaths = 0
        while True:
            started_at = time.monotonic()
            while process.running:
                # On the same beat for all processes, so that one wake serves them all.
                await asyncio.sleep(_POLL_SECONDS - time.monotonic() % _POLL_SECONDS + 0.002)
            deaths = 1 if time.monotonic() - started_at > _STEADY_SECONDS else deaths + 1
            if deaths < _DEATHS_IN_A_ROW:
                self._report(f"{process.name} died; starting it again")
            elif deaths == _DEATHS_IN_A_ROW:
                self.failures.put_nowait(process.failure("keeps dying"))
            await asyncio.sleep(_PAUSE_SECONDS if deaths < _DEATHS_IN_A_ROW else _MAX_PAUSE_SECONDS)
            with suppress(SetupError, OSError):  # counted as another death
                await process.start()


async def _stop(group: tuple[Process, ...]) -> None:
    await asyncio.gather(*(process.stop() for process in group), return_exceptions=True)
