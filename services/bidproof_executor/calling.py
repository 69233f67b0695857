"""Runs an agent's own code where it cannot hold up heartbeats, and stops it when told to."""

import asyncio
import ctypes
import inspect
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import Any


class Stopped(BaseException):
    """Raised inside a `def` handler whose job was cancelled or ran out of time."""


class Call:
    """One call of a handler or bidder. `outcome` gets its value and its exception."""

    def __init__(self, function: Callable[[Any], Any], argument: Any) -> None:
        self.function = function
        self.argument = argument
        self.started_at: float | None = None
        self.seconds = 0.0
        self._loop = asyncio.get_running_loop()
        self.outcome: asyncio.Future[tuple[Any, BaseException | None]] = self._loop.create_future()
        self._lock = threading.Lock()
        self._stopped = False
        self._interrupt: Callable[[], object] | None = None

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            if self._interrupt:
                self._interrupt()
                self._interrupt = None

    def run_here(self) -> bool:
        """Run a `def` on this thread. False means that the thread was interrupted, and is spent."""
        thread = ctypes.c_ulong(threading.get_ident())
        # This takes effect between two bytecodes: a call that blocks in C finishes first.
        raise_in_thread = ctypes.pythonapi.PyThreadState_SetAsyncExc
        if self._begin(lambda: raise_in_thread(thread, ctypes.py_object(Stopped))):
            try:
                value, error = self.function(self.argument), None
            except BaseException as raised:
                value, error = None, raised
            self._finish(value, error)
        return not self._stopped

    async def run_as_task(self) -> None:
        task, loop = asyncio.current_task(), asyncio.get_running_loop()
        assert task
        if self._begin(lambda: loop.is_closed() or loop.call_soon_threadsafe(task.cancel)):
            try:
                value, error = await self.function(self.argument), None
            except BaseException as raised:
                value, error = None, raised
            self._finish(value, error)

    def _begin(self, interrupt: Callable[[], object]) -> bool:
        with self._lock:
            self.started_at = time.monotonic()
            self._interrupt = None if self._stopped else interrupt
            return not self._stopped

    def _finish(self, value: Any, error: BaseException | None) -> None:
        with self._lock:
            self._interrupt = None
            self.seconds = time.monotonic() - (self.started_at or 0)
        with suppress(RuntimeError):  # the executor has shut down
            self._loop.call_soon_threadsafe(self._deliver, value, error)

    def _deliver(self, value: Any, error: BaseException | None) -> None:
        if not self.outcome.done():
            self.outcome.set_result((value, error))


class Caller:
    """Runs an `async def` on the host's loop, where its resources live, and a `def` on a thread.

    The threads are daemons, unlike the standard pool's, so a stuck handler cannot block an exit.
    """

    def __init__(self, host: asyncio.AbstractEventLoop) -> None:
        self._host = host
        self._tasks: set[asyncio.Task[None]] = set()
        self._idle: list[SimpleQueue[Call | None]] = []
        self._closed = False

    async def call(
        self, function: Callable[[Any], Any], argument: Any, timeout: float
    ) -> tuple[Any, BaseException | None, float]:
        """The value, the exception and the seconds taken. Raises `TimeoutError` past `timeout`."""
        call = Call(function, argument)
        if any(map(inspect.iscoroutinefunction, (function, type(function).__call__))):
            self._host.call_soon_threadsafe(self._start_task, call)
        else:
            (self._idle.pop() if self._idle else self._new_thread()).put(call)
        try:
            left = timeout
            while left > 0:
                with suppress(TimeoutError):
                    async with asyncio.timeout(left):
                        return (*await asyncio.shield(call.outcome), call.seconds)
                # Time spent behind a handler that blocks the loop is not this one's fault.
                left = timeout - (time.monotonic() - (call.started_at or time.monotonic()))
            raise TimeoutError
        finally:
            if not call.outcome.done():
                call.stop()

    def close(self) -> None:
        self._closed = True
        while self._idle:
            self._idle.pop().put(None)

    def _start_task(self, call: Call) -> None:
        task = self._host.create_task(call.run_as_task())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def _new_thread(self) -> "SimpleQueue[Call | None]":
        calls: SimpleQueue[Call | None] = SimpleQueue()

        def work() -> None:
            with suppress(Stopped):
                while (call := calls.get()) and call.run_here() and not self._closed:
                    self._idle.append(calls)

        threading.Thread(target=work, name="bidproof-handler", daemon=True).start()
        return calls
