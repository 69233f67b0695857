"""Lets a plain call run a market, whether or not its own thread runs an event loop."""

import asyncio
import contextvars
import os
import threading
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, TypeVar

import structlog
import uvloop
from structlog.typing import EventDict

T = TypeVar("T")

# A signal may reach another thread, and is then noticed only once the caller's wakes.
_WAKE_SECONDS = 0.1
_HANDLER_THREAD = "bidproof-handler"


def run_blocking(work: Callable[[], Coroutine[Any, Any, T]]) -> T:
    """Do the work on a thread of its own. An interruption cancels it, and waits for it to end."""
    loop, ended = uvloop.new_event_loop(), threading.Event()
    task = loop.create_task(work())

    def run() -> None:
        try:
            with asyncio.Runner(loop_factory=lambda: loop) as runner:
                runner.run(asyncio.wait([task]))
        finally:
            ended.set()

    # A notebook finds the cell that a line belongs to in the context.
    thread = threading.Thread(
        target=contextvars.copy_context().run, args=[run], name="bidproof-market", daemon=True
    )
    interruption: BaseException | None = None
    with _without_our_logs():
        thread.start()
        while not ended.is_set():
            try:
                while not ended.wait(_WAKE_SECONDS):
                    pass
            except BaseException as raised:  # a second one cuts the clean-up's waits short
                interruption = raised
                with suppress(RuntimeError):  # it has just ended
                    loop.call_soon_threadsafe(task.cancel)
    if interruption:
        if not task.cancelled():
            task.exception()  # or asyncio would report it as lost
        raise interruption.with_traceback(None)
    return task.result()


def handlers_loop() -> asyncio.AbstractEventLoop:
    """Where `async def` handlers run. It outlives a call, as their clients and locks do."""
    return _loop_of(os.getpid())


@cache
def _loop_of(_process: int) -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()  # uvloop refuses many options of a subprocess
    threading.Thread(target=loop.run_forever, name=_HANDLER_THREAD, daemon=True).start()
    return loop


@contextmanager
def _without_our_logs() -> Iterator[None]:
    """Unless a program has set structlog up, it prints every event among the program's output."""

    def drop_ours(_logger: Any, _level: str, event: EventDict) -> EventDict:
        thread = threading.current_thread().name
        if thread.startswith("bidproof-") and thread != _HANDLER_THREAD:
            raise structlog.DropEvent
        return event

    is_wanted = structlog.is_configured() or os.environ.get("BIDPROOF_LOG_LEVEL")
    processors = [] if is_wanted else structlog.get_config()["processors"]
    processors.insert(0, drop_ours)
    try:
        yield
    finally:
        with suppress(ValueError):
            processors.remove(drop_ours)
