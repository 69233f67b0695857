"""Gives tasks in order as they settle, while waiting for many of the later ones."""

import asyncio
import math
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable

from bidproof.protocol.limits import KIB
from bidproof.protocol.views import TaskView

# Well above what a lane has in the market, since a task that ends unawaited has to be fetched.
_AHEAD = 5000
# Each is held in memory until its turn, so fewer are awaited once one has been large.
_AHEAD_IF_LARGE = 1000
_LARGE_BYTES = 16 * KIB

Waiting = asyncio.Future[TaskView]


class InOrder(AsyncIterator[TaskView]):
    """Waits for as many of `ids` as are released: a wait for an unsent task fails. Close it."""

    def __init__(self, settled: Callable[[str], Waiting], ids: Iterable[str]) -> None:
        self._settled = settled
        self._ids = iter(ids)
        self._ahead: deque[tuple[str, Waiting]] = deque()
        self._put_back: deque[str] = deque()
        self._most_ahead = _AHEAD
        self._given = 0
        self._released: float = 0
        self._has_more = asyncio.Event()

    def release(self, count: float = math.inf) -> None:
        """Say that the market has the first `count` of the tasks, or all."""
        self._released = count
        self._has_more.set()
        self._look_ahead()

    def close(self) -> None:
        self._keep_ahead(0)

    async def __anext__(self) -> TaskView:
        self._look_ahead()
        while not self._ahead:
            if self._released == math.inf:
                raise StopAsyncIteration
            self._has_more.clear()
            await self._has_more.wait()
        view = await self._ahead[0][1]
        self._ahead.popleft()
        self._given += 1
        return view

    def _look_ahead(self) -> None:
        room = min(self._most_ahead, self._released - self._given) - len(self._ahead)
        for _ in range(int(room)):
            try:
                id = self._put_back.popleft() if self._put_back else next(self._ids)
            except StopIteration:
                return
            waiting = self._settled(id)
            waiting.add_done_callback(self._weigh)
            self._ahead.append((id, waiting))

    def _weigh(self, ended: Waiting) -> None:
        if ended.cancelled() or ended.exception() or self._most_ahead <= _AHEAD_IF_LARGE:
            return
        if len(ended.result().to_json()) > _LARGE_BYTES:
            self._keep_ahead(_AHEAD_IF_LARGE)

    def _keep_ahead(self, most: int) -> None:
        self._most_ahead = most
        while len(self._ahead) > most:
            id, waiting = self._ahead.pop()
            waiting.cancel()
            self._put_back.appendleft(id)
