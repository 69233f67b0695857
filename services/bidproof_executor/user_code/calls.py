"""Runs an agent's own code where it cannot hold up heartbeats, and stops it when told to."""

import asyncio
import ctypes
import inspect
import math
import threading
import time
import traceback
from collections import deque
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
# Each look for late calls goes through all calls, so many that run late are found together.
_BETWEEN_LOOKS_SECONDS = 0.02


class Stopped(BaseException):
    """Raised inside a `def` handler whose job was cancelled or ran out of time."""


# A call's value, its exception, and the seconds that it took.
Outcome = tuple[Any, BaseException | None, float]
# Is given a call's outcome, or None if it ran past its timeout.
OnEnd = Callable[[Outcome | None], object]


class Call:
    """One call of a handler or bidder.

    `read` turns what it returns into its value, at once: the next call may change that object.
    """

    def __init__(
        self,
        function: Callable[[Any], Any],
        argument: Any,
        timeout: float,
        turn: Turn | None = None,
        visit: Visit | None = None,
        read: Callable[[Any], Any] = lambda returned: returned,
    ) -> None:
        self.function = function
        self.argument = argument
        self.timeout = timeout
        self.turn = turn
        self._visit = visit
        self._read = read
        self._started_at: float | None = None
        self._lock = threading.Lock()
        self._stopped = False
        self._interrupt: Callable[[], object] | None = None
        self._thread: int | None = None  # the one that it runs on, until it returns
        self._task: asyncio.Task[Any] | None = None

    @property
    def is_running(self) -> bool:
        return self._interrupt is not None

    def seconds_left(self, now: float) -> float:
        # Time spent waiting for a slot, or behind a handler that blocks the loop, does not count.
        return self.timeout - (now - self._started_at if self._started_at else 0)

    def end_turn(self) -> None:
        if self.turn:
            self.turn.end()

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            if self._interrupt:
                self._interrupt()
                self._interrupt = None
                asyncio.get_running_loop().call_later(_LOOK_AGAIN_SECONDS, self._help_it_end)

    def run_here(self) -> Outcome | None:
        """Run a `def` on this thread. None means that it was stopped, and the thread is spent."""
        if not self._begin(partial(_raise_stopped_in, threading.get_ident())):
            return None
        try:
            with ForkBoundary(), watching(self._visit):
                returned = self.function(self.argument)
            value, error = self._read(returned), None
        except BaseException as raised:
            value, error = None, raised
        return self._finish(value, error)

    async def run_as_task(self) -> Outcome | None:
        task, loop = asyncio.current_task(), asyncio.get_running_loop()
        assert task
        self._task = task
        if not self._begin(lambda: loop.is_closed() or loop.call_soon_threadsafe(task.cancel)):
            return None
        try:
            with ForkBoundary(), watching(self._visit):
                returned = await self.function(self.argument)
            value, error = self._read(returned), None
        except BaseException as raised:
            value, error = None, raised
            if self._stopped:
                waits.kill_awaited(f for f, _ in traceback.walk_tb(raised.__traceback__))
        return self._finish(value, error)

    def _help_it_end(self) -> None:
        if thread := self._thread:
            # The thread of an `async def` runs other handlers too.
            if not self._task or self._task is asyncio.current_task(self._task.get_loop()):
                waits.kill_closing_pool(waits.stack_of(thread))
            asyncio.get_running_loop().call_later(_LOOK_AGAIN_SECONDS, self._help_it_end)

    def _begin(self, interrupt: Callable[[], object]) -> bool:
        with self._lock:
            self._started_at, self._thread = time.monotonic(), threading.get_ident()
            self._interrupt = None if self._stopped else interrupt
            return not self._stopped

    def _finish(self, value: Any, error: BaseException | None) -> Outcome | None:
        with self._lock:
            self._interrupt = self._thread = None
            if self._stopped:
                return None
        return value, error, time.monotonic() - (self._started_at or 0)


def _raise_stopped_in(thread: int) -> None:
    stack = waits.stack_of(thread)
    # This takes effect between two bytecodes: a call that blocks in C finishes first.
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(Stopped))
    waits.kill_awaited(stack)
    waits.wake(stack)


class Caller:
    """Runs an `async def` on the host's loop, where its resources live, and a `def` on a thread.

    The threads are daemons, unlike the standard pool's, so a stuck handler cannot block an exit.
    Calls are started and stopped on one loop, which need not be the host's.
    """

    def __init__(self, host: asyncio.AbstractEventLoop) -> None:
        self._host = self._loop = host
        self._tasks: set[asyncio.Task[None]] = set()
        self._idle: list[SimpleQueue[Call | None]] = []
        self._closed = False
        self._awaited: dict[Call, OnEnd] = {}
        # Other threads add to these, and wake the loop once for all that it has not yet seen.
        self._outcomes: deque[tuple[Call, Outcome]] = deque()
        self._is_woken = False
        self._timer: asyncio.TimerHandle | None = None
        self._look_at = math.inf

    async def call(self, function: Callable[[Any], Any], argument: Any, timeout: float) -> Outcome:
        """Raises `TimeoutError` past `timeout`."""
        ended: asyncio.Future[Outcome | None] = asyncio.get_running_loop().create_future()
        call = Call(function, argument, timeout)
        self.start(call, lambda outcome: None if ended.done() else ended.set_result(outcome))
        try:
            if outcome := await ended:
                return outcome
            raise TimeoutError
        finally:
            self.stop(call)

    def start(self, call: Call, on_end: OnEnd) -> None:
        """Start a call: at once, or when its turn is due. It ends the turn as it returns."""
        if not self._timer:
            self._loop = asyncio.get_running_loop()
        self._awaited[call] = on_end
        self._look_within(call.timeout)
        start = partial(self._on_host if _is_async(call.function) else self._on_thread, call)
        if call.turn:
            call.turn.when_due(start)
        else:
            start()

    def stop(self, call: Call) -> bool:
        """Its `on_end` will not be called. False if the call had ended already."""
        if self._awaited.pop(call, None) is None:
            return False
        call.stop()
        return True

    def close(self) -> None:
        self._closed = True
        with suppress(IndexError):
            while True:
                self._idle.pop().put(None)

    def _look_within(self, seconds: float) -> None:
        if (look_at := time.monotonic() + seconds) < self._look_at:
            if self._timer:
                self._timer.cancel()
            self._look_at = look_at
            self._timer = self._loop.call_later(seconds, self._stop_late_calls)

    def _stop_late_calls(self) -> None:
        self._timer, self._look_at = None, math.inf
        self._deliver()
        now = time.monotonic()
        left = {call: call.seconds_left(now) for call in self._awaited}
        if in_time := [seconds for seconds in left.values() if seconds > 0]:
            self._look_within(max(min(in_time), _BETWEEN_LOOKS_SECONDS))
        for call, seconds in left.items():
            if seconds <= 0 and (on_end := self._awaited.get(call)):
                self.stop(call)
                on_end(None)

    def _post(self, call: Call, outcome: Outcome) -> None:
        self._outcomes.append((call, outcome))
        if not self._is_woken:
            self._is_woken = True
            with suppress(RuntimeError):  # the executor has shut down
                self._loop.call_soon_threadsafe(self._deliver)

    def _deliver(self) -> None:
        self._is_woken = False
        for _ in range(len(self._outcomes)):
            call, outcome = self._outcomes.popleft()
            if on_end := self._awaited.pop(call, None):
                on_end(outcome)

    def _on_host(self, call: Call) -> None:
        with suppress(RuntimeError):  # the host's loop has closed
            self._host.call_soon_threadsafe(self._start_task, call)

    def _on_thread(self, call: Call) -> None:
        try:
            self._free_thread().put(call)
        except RuntimeError as error:  # the system allows no more threads
            self._post(call, (None, error, 0))

    def _start_task(self, call: Call) -> None:
        async def run() -> None:
            if outcome := await call.run_as_task():
                self._post(call, outcome)
            call.end_turn()

        task = self._host.create_task(run())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def _free_thread(self) -> "SimpleQueue[Call | None]":
        try:
            return self._idle.pop()
        except IndexError:
            calls: SimpleQueue[Call | None] = SimpleQueue()
        name = "bidproof-handler"
        threading.Thread(target=self._work, args=[calls], name=name, daemon=True).start()
        return calls

    def _work(self, calls: "SimpleQueue[Call | None]") -> None:
        with suppress(Stopped):
            while (call := calls.get()) and (outcome := call.run_here()) and not self._closed:
                self._post(call, outcome)
                self._idle.append(calls)  # first, so that the next job comes to this thread
                call.end_turn()


def _is_async(function: Callable[[Any], Any]) -> bool:
    if isinstance(function, FunctionType):
        return inspect.iscoroutinefunction(function)
    return any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))
