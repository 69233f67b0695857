"""Ends the processes that a stopped handler is waiting for.

A handler's other processes may be a server or a pool that all jobs share. Nobody waits for the end
of those, so a handler's stack tells the two kinds apart.
"""

import sys
import traceback
from collections.abc import Iterable
from contextlib import suppress
from types import FrameType

from bidproof_executor.handlers.processes.reaper import kill_tree

_ON_A_SUBPROCESS = {
    "subprocess.Popen.wait",
    "subprocess.Popen.communicate",
    "asyncio.subprocess.Process.wait",
    "asyncio.subprocess.Process.communicate",
}


def stack_of(thread: int) -> list[FrameType]:
    top = sys._current_frames().get(thread)
    return [frame for frame, _ in traceback.walk_stack(top)] if top else []


def kill_awaited(frames: Iterable[FrameType]) -> None:
    for frame in frames:
        if _function(frame) in _ON_A_SUBPROCESS:
            if (child := frame.f_locals["self"]).returncode is None:
                kill_tree(child.pid)
        elif _function(frame) == "multiprocessing.process.BaseProcess.join":
            kill_tree(frame.f_locals["self"].pid)


def wake(frames: Iterable[FrameType]) -> None:
    """End a wait for a pool's results, which no exception interrupts, so that its `with` ends."""
    for frame in frames:
        if _function(frame) == "threading.Condition.wait" and "waiter" in frame.f_locals:
            with suppress(RuntimeError):  # it has been woken just now
                frame.f_locals["waiter"].release()


def kill_closing_pool(frames: Iterable[FrameType]) -> None:
    """Unlike a `Pool`, a `ProcessPoolExecutor` lets its running calls finish before it closes."""
    for frame in frames:
        if _function(frame) == "concurrent.futures.process.ProcessPoolExecutor.shutdown":
            for pid in list(frame.f_locals["self"]._processes or ()):
                kill_tree(pid)


def _function(frame: FrameType) -> str:
    return f"{frame.f_globals.get('__name__')}.{frame.f_code.co_qualname}"
