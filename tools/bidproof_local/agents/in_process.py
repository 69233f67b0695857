"""Runs an `Agent` of the calling program, in that program's process."""

import asyncio
from contextlib import suppress
from pathlib import Path

import bidproof_executor
from bidproof.agent.agent import Agent
from bidproof.common.asyncio_tasks import end
from bidproof.errors import BidproofError, SetupError
from bidproof_local.command import Command
from bidproof_local.threads import handlers_loop


class InProcess:
    """It starts at once. If it cannot go on, it puts the reason in `failures`."""

    def __init__(
        self, name: str, agent: Agent, url: str, creds: Path, failures: asyncio.Queue[SetupError]
    ) -> None:
        self.name = name
        self._failures = failures
        self._market_loop = asyncio.get_running_loop()
        self._stop = asyncio.Event()
        serving = asyncio.run_coroutine_threadsafe(self._serve(agent, url, creds), handlers_loop())
        self._served = asyncio.wrap_future(serving)

    async def stop(self) -> None:
        handlers_loop().call_soon_threadsafe(self._stop.set)
        # An `async def` that blocks its loop must not keep the servers up.
        await asyncio.wait([self._served], timeout=2 * Command.stop_seconds)

    async def _serve(self, agent: Agent, url: str, creds: Path) -> None:
        work = asyncio.create_task(bidproof_executor.serve(agent, url, creds, stop=self._stop))
        stopping = asyncio.create_task(self._stop.wait())
        await asyncio.wait([work, stopping], return_when=asyncio.FIRST_COMPLETED)
        # As for a process: time to hand in the work that it holds.
        await asyncio.wait([work], timeout=Command.stop_seconds)
        await end(work, stopping)
        if not work.cancelled() and (error := work.exception()):
            reason = error if isinstance(error, BidproofError) else repr(error)
            failure = SetupError(f"{self.name} cannot run: {reason}")
            with suppress(RuntimeError):  # the market has ended
                self._market_loop.call_soon_threadsafe(self._failures.put_nowait, failure)
