"""Runs an agent. The connection lives on a thread of its own, out of reach of any handler."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path

import uvloop

from bidproof.agent.agent import Agent
from bidproof.errors import Invalid
from bidproof.protocol.credentials import Credentials
from bidproof.transport.bus import Bus
from bidproof.transport.settings import find_credentials, find_credentials_file, find_nats_url
from bidproof_executor.held.database import folder_of
from bidproof_executor.held.keeper import Keeper
from bidproof_executor.session import Session
from bidproof_executor.user_code.calls import Caller
from bidproof_executor.user_code.forks import safe_forks
from bidproof_executor.user_code.multiprocess import allow_threads


async def serve(
    agent: Agent,
    url: str | None = None,
    creds: str | Path | None = None,
    *,
    slots: int | None = None,
    stop: asyncio.Event | None = None,
    on_heartbeat: Callable[[float], None] | None = None,
) -> None:
    """Run an agent in the market until `stop` is set and the jobs that it holds are done.

    Cancelling the call drops those jobs at once. While the market cannot be reached, it keeps
    trying. It keeps its answers to the rows of batches in a folder beside its credentials.

    - `url` and `creds` are as for `Client.connect`. The credentials must be an agent's.
    - `slots` replaces the agent's own number of jobs at once.
    - `on_heartbeat` is for health checks. It is called, on another thread, with the seconds for
      which the market still counts the agent as online.

    Raises:
    - `Invalid` if the credentials are not an agent's, or the agent has nothing to run, no slot, or
      a bidder without a handler.
    - `SetupError` as `Client.connect` does.
    - `Conflict` if a newer process starts with the same credentials.
    - `Forbidden` or `Unavailable` if the agent is revoked while it runs.
    """
    slots = agent.slots if slots is None else slots
    credentials = find_credentials(creds)
    _check(agent, slots, credentials)
    url = find_nats_url(url)
    async with Keeper.open(agent, folder_of(find_credentials_file(creds))) as keeper:
        thread = _BusThread(agent, slots, url, credentials, keeper)
        thread.session.on_heartbeat = on_heartbeat
        allow_threads()
        with safe_forks(thread):
            await _run(thread, stop or asyncio.Event())


async def _run(thread: "_BusThread", stop: asyncio.Event) -> None:
    thread.start()
    ended = asyncio.wrap_future(thread.ended)
    stopping = asyncio.create_task(stop.wait())
    stopping.add_done_callback(lambda task: thread.tell(abandon=task.cancelled()))
    try:
        await asyncio.shield(ended)
    finally:
        stopping.cancel()
        thread.tell(abandon=True)
        await asyncio.wait([ended])


def _check(agent: Agent, slots: int, credentials: Credentials) -> None:
    if credentials.role != "agent":
        raise Invalid(
            f"{credentials.name} has the role {credentials.role}; an agent needs credentials "
            "from `bidproof enroll NAME --role agent`"
        )
    if not (agent.quotes or agent.consulting):
        raise Invalid(
            "the agent has no handlers; add one with @agent.handler(CAPABILITY), "
            "or a consultant with @agent.consultant"
        )
    if idle := agent.bidders.keys() - agent.skills.keys():
        raise Invalid(f"the agent has a bidder for {min(idle)}, but no handler")
    if slots < 1:
        raise Invalid("an agent needs at least one slot")


class _BusThread(threading.Thread):
    def __init__(
        self, agent: Agent, slots: int, url: str, credentials: Credentials, keeper: Keeper
    ) -> None:
        super().__init__(name=f"bidproof-{credentials.name}", daemon=True)
        self.ended: Future[None] = Future()
        self._loop = uvloop.new_event_loop()
        self._bus = Bus(url, credentials)
        self._caller = Caller(asyncio.get_running_loop())
        self.session = Session(agent, slots, self._bus, self._caller, keeper)
        self._main: asyncio.Task[None] | None = None
        self._connected = self._abandoned = False

    def tell(self, *, abandon: bool) -> None:
        """Ask the agent to finish its work and leave, or to drop it."""
        with suppress(RuntimeError):  # it has ended already
            self._loop.call_soon_threadsafe(self._end, abandon)

    def run(self) -> None:
        try:
            with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
                self._main = runner.get_loop().create_task(self._serve())
                try:
                    with suppress(asyncio.CancelledError):
                        self._loop.run_until_complete(self._main)
                finally:
                    self._loop.run_until_complete(self._bus.close())
        except Exception as error:
            self.ended.set_exception(error)
        else:
            self.ended.set_result(None)
        finally:
            self._caller.close()

    async def _serve(self) -> None:
        await self._bus.open(patience=None)
        self._connected = True
        await self.session.run()

    def _end(self, abandon: bool) -> None:
        assert self._main
        if not abandon and self._connected:
            self.session.leave()
        elif not self._abandoned:  # not `cancelling()`, which a heartbeat's timeout also sets
            self._abandoned = True
            self._main.cancel()
