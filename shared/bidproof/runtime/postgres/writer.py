"""The connection that holds a service's lock. Work on it may take any time, and silence may not."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, TypeVar

import asyncpg

from bidproof.runtime.postgres import connections, migrate
from bidproof.runtime.postgres.connections import SILENCE_SECONDS
from bidproof.runtime.postgres.errors import FAILURES
from bidproof.runtime.postgres.url import Server

T = TypeVar("T")

PING_SECONDS = 2
# With a column: asyncpg 0.32 writes past the end of a record that has none.
NOTHING = "SELECT true"

_IS_WORKING = """
SELECT state = 'active' AND wait_event IS DISTINCT FROM 'ClientRead'
FROM pg_stat_activity WHERE pid = $1
"""


def writer_settings() -> dict[str, str]:
    """Postgres ends the session of a replica that stops speaking or reading, and of no other."""
    silence = f"{SILENCE_SECONDS}s"
    return {
        "idle_session_timeout": silence,
        "idle_in_transaction_session_timeout": silence,
        "tcp_user_timeout": silence,
        "statement_timeout": "0",
    }


class Writer:
    def __init__(self, server: Server, connection: migrate.Connection, backend: int) -> None:
        self._server = server
        self._connection = connection
        self.backend = backend
        self._active_at = time.monotonic()

    async def fetch(self, query: str, *arguments: Any) -> list[asyncpg.Record]:
        return await self._patiently(self._connection.fetch(query, *arguments, timeout=math.inf))

    async def execute(self, statement: str, *arguments: Any) -> None:
        await self._patiently(self._connection.execute(statement, *arguments, timeout=math.inf))

    async def prove_active(self) -> None:
        """Keep the lock while idle, and fail if it was lost during a pause."""
        if time.monotonic() - self._active_at > PING_SECONDS:
            await self.execute(NOTHING)

    async def meanwhile(self, work: Callable[[], None]) -> None:
        """Keep the lock during long work. That runs in a thread, so it must share no state."""
        working = asyncio.create_task(asyncio.to_thread(work))
        while not (await asyncio.wait([working], timeout=PING_SECONDS))[0]:
            await self.execute(NOTHING)
        working.result()

    async def _patiently(self, answer: Awaitable[T]) -> T:
        asked_at = time.monotonic()
        watching: list[asyncio.Task[None]] = []
        async with asyncio.timeout(SILENCE_SECONDS) as deadline:
            timer = asyncio.get_running_loop().call_later(
                PING_SECONDS, lambda: watching.append(asyncio.create_task(self._put_off(deadline)))
            )
            try:
                result = await answer
            finally:
                timer.cancel()
                for task in watching:
                    task.cancel()
        self._active_at = asked_at  # the answer may be old, if this process was frozen
        return result

    async def _put_off(self, deadline: asyncio.Timeout) -> None:
        """From here a slow statement looks like a frozen connection, so ask through another."""
        while True:
            with suppress(*FAILURES):
                if await self._is_working() and not deadline.expired():
                    deadline.reschedule(asyncio.get_running_loop().time() + SILENCE_SECONDS)
            await asyncio.sleep(PING_SECONDS)

    async def _is_working(self) -> bool:
        onlooker = await connections.connect(self._server, {})
        try:
            return bool(await onlooker.fetchval(_IS_WORKING, self.backend))
        finally:
            await onlooker.close(timeout=PING_SECONDS)
