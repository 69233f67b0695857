"""Runs an agent's own code where it cannot hold up heartbeats, and stops it when told to."""

import asyncio
import ctypes
import inspect
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from types import FunctionType
from typing import Any

from bidproof_executor.builds.watch import Visit, watching
from bidproof_executor.slots import Turn
from bidproof_executor.user_code import waits
from bidproof_executor.user_code.forks import ForkBoundary

_LOOK_AGAIN_SECONDS = 0.5


class Stopped(BaseException):
    """Raised inside a `def` handler whose job was cancelled or ran out of time."""


# A call's value, its exception, and the seconds that it took.
Outcome = tuple[Any, BaseException | None, float]


class Call:
    """One call of a handler or bidder. `outcome` fails with `TimeoutError` past `timeout`."""

    def __init__(
        self,
        function: Callable[[Any], Any],
        argument: Any,
        timeout: float,
        turn: Turn | None,
        visit: Visit | None = None,
    ) -> None:
        self._visit = visit
        self.function = function
        self.argument = argument
        self.timeout = timeout
        self._turn = turn
        self._started_at: float | None = None
        self._loop = asyncio.get_running_loop()
        self.outcome: asyncio.Future[Outcome] = self._loop.create_future()
        self._timer = self._loop.call_later(timeout, self._check_time)
        self._lock = threading.Lock()
        self._stopped = False
        self._interrupt: Callable[[], object] | None = None
        self._thread: int | None = None  # the one that it runs on, until it returns
        self._task: asyncio.Task[Any] | None = None

    @property
    def is_running(self) -> bool:
        return self._interrupt is not None

    async def result(self) -> Outcome:
        try:
            return await self.outcome
        except BaseException:
            self.stop()
            raise

    def end_turn(self) -> None:
        if self._turn:
            self._turn.end()

    def stop(self) -> None:
        self._timer.cancel()
        with self._lock:
            self._stopped = True
            if self._interrupt:
                self._interrupt()
                self._interrupt = None
                self._loop.call_later(_LOOK_AGAIN_SECONDS, self._help_it_end)

    def run_here(self) -> bool:
        """Run a `def` on this thread. False means that the thread was interrupted, and is spent."""
        if self._begin(partial(_raise_stopped_in, threading.get_ident())):
            try:
                with ForkBoundary(), watching(self._visit):
                    value, error = self.function(self.argument), None
            except BaseException as raised:
                value, error = None, raised
            self.finish(value, error)
        return not self._stopped

    async def run_as_task(self) -> None:
        task, loop = asyncio.current_task(), asyncio.get_running_loop()
        assert task
        self._task = task
        if self._begin(lambda: loop.is_closed() or loop.call_soon_threadsafe(task.cancel)):
            try:
                with ForkBoundary(), watching(self._visit):
                    value, error = await self.function(self.argument), None
            except BaseException as raised:
                value, error = None, raised
                if self._stopped:
                    waits.kill_awaited(f for f, _ in traceback.walk_tb(raised.__traceback__))
            self.finish(value, error)
        self.end_turn()

    def _check_time(self) -> None:
        # Time spent waiting for a slot, or behind a handler that blocks the loop, does not count.
        used = time.monotonic() - self._started_at if self._started_at else 0
        if used < self.timeout:
            self._timer = self._loop.call_later(self.timeout - used, self._check_time)
        elif not self.outcome.done():
            self.outcome.set_exception(TimeoutError())

    def _help_it_end(self) -> None:
        if thread := self._thread:
            # The thread of an `async def` runs other handlers too.
            if not self._task or self._task is asyncio.current_task(self._task.get_loop()):
                waits.kill_closing_pool(waits.stack_of(thread))
            self._loop.call_later(_LOOK_AGAIN_SECONDS, self._help_it_end)

    def _begin(self, interrupt: Callable[[], object]) -> bool:
        with self._lock:
            self._started_at, self._thread = time.monotonic(), threading.get_ident()
            self._interrupt = None if self._stopped else interrupt
            return not self._stopped

    def finish(self, value: Any, error: BaseException | None) -> None:
        with self._lock:
            self._interrupt = self._thread = None
        seconds = time.monotonic() - (self._started_at or 0)
        with suppress(RuntimeError):  # the executor has shut down
            self._loop.call_soon_threadsafe(self._deliver, (value, error, seconds))

    def _deliver(self, outcome: Outcome) -> None:
        self._timer.cancel()
        if not self.outcome.done():
            self.outcome.set_result(outcome)


def _raise_stopped_in(thread: int) -> None:
    stack = waits.stack_of(thread)
    # This takes effect between two bytecodes: a call that blocks in C finishes first.
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(Stopped))
    waits.kill_awaited(stack)
    waits.wake(stack)


class Caller:
    """Runs an `async def` on the host's loop, where its resources live, and a `def` on a thread.

    The threads are daemons, unlike the standard pool's, so a stuck handler cannot block an exit.
    """

    def __init__(self, host: asyncio.AbstractEventLoop) -> None:
        self._host = host
        self._tasks: set[asyncio.Task[None]] = set()
        self._idle: list[SimpleQueue[Call | None]] = []
        self._closed = False

    def call(
        self,
        function: Callable[[Any], Any],
        argument: Any,
        timeout: float,
        turn: Turn | None = None,
        visit: Visit | None = None,
    ) -> Call:
        """Start a call: at once, or when its turn is due. It ends the turn as it returns."""
        call = Call(function, argument, timeout, turn, visit)
        start = partial(self._on_host if _is_async(function) else self._on_thread, call)
        if turn:
            turn.when_due(start)
        else:
            start()
        return call

    def close(self) -> None:
        self._closed = True
        with suppress(IndexError):
            while True:
                self._idle.pop().put(None)

    def _on_host(self, call: Call) -> None:
        with suppress(RuntimeError):  # the host's loop has closed
            self._host.call_soon_threadsafe(self._start_task, call)

    def _on_thread(self, call: Call) -> None:
        try:
            self._free_thread().put(call)
        except RuntimeError as error:  # the system allows no more threads
            call.finish(None, error)

    def _start_task(self, call: Call) -> None:
        task = self._host.create_task(call.run_as_task())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def _free_thread(self) -> "SimpleQueue[Call | None]":
        with suppress(IndexError):
            return self._idle.pop()
        calls: SimpleQueue[Call | None] = SimpleQueue()

        def work() -> None:
            with suppress(Stopped):
                while (call := calls.get()) and call.run_here() and not self._closed:
                    self._idle.append(calls)  # first, so that the next job comes to this thread
                    call.end_turn()

        threading.Thread(target=work, name="bidproof-handler", daemon=True).start()
        return calls


def _is_async(function: Callable[[Any], Any]) -> bool:
    if isinstance(function, FunctionType):
        return inspect.iscoroutinefunction(function)
    return any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))
