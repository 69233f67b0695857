"""Keeps processes running."""

import asyncio
import time
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from typing import Self

from bidproof.errors import SetupError
from bidproof_local.process import Process

_POLL_SECONDS = 0.5
_PAUSE_SECONDS = 0.1
# A process keeps dying when it has ended this often, each time before it was steady.
_DEATHS_IN_A_ROW = 5
# An agent that had come online was more likely killed by a task, which the market will single out.
_DEATHS_AT_WORK = 100
_STEADY_SECONDS = 20
_LOOK_SECONDS = 5
_LOOKS_WHEN_FROZEN = 3
_LOOKS_WHILE_LOADING = 24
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
            await self._until_it_ends(process)
            if time.monotonic() - started_at > _STEADY_SECONDS:
                deaths = 0
            had_given_up = deaths >= _DEATHS_AT_WORK
            deaths += 1 if await process.is_online() else _DEATHS_AT_WORK // _DEATHS_IN_A_ROW
            if deaths < _DEATHS_AT_WORK:
                self._report(f"{process.name} died; starting it again")
            elif not had_given_up:
                self.failures.put_nowait(process.failure("keeps dying"))
            await asyncio.sleep(_PAUSE_SECONDS if deaths < _DEATHS_AT_WORK else _MAX_PAUSE_SECONDS)
            with suppress(SetupError, OSError):  # counted as another death
                await process.start()

    async def _until_it_ends(self, process: Process) -> None:
        """An agent that freezes is ended, since the tasks that need it would wait for ever."""
        looked_at = time.monotonic()
        may_be_silent = _LOOKS_WHILE_LOADING
        while process.running:
            # On the same beat for all processes, so that one wake serves them all.
            await asyncio.sleep(_POLL_SECONDS - time.monotonic() % _POLL_SECONDS + 0.002)
            if time.monotonic() - looked_at > _LOOK_SECONDS:
                looked_at = time.monotonic()
                is_silent = await process.is_online() is False
                may_be_silent = may_be_silent - 1 if is_silent else _LOOKS_WHEN_FROZEN
                if not may_be_silent:
                    self._report(f"{process.name} has frozen")
                    await process.kill()


async def _stop(group: tuple[Process, ...]) -> None:
    await asyncio.gather(*(process.stop() for process in group), return_exceptions=True)
