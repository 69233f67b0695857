"""Lets several jobs use multiprocessing at once. It assumes a single thread in places."""

import os
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from multiprocessing import popen_fork, popen_forkserver

Poll = Callable[[popen_fork.Popen, int], int | None]


@cache
def allow_threads() -> None:
    for kind in (popen_fork.Popen, popen_forkserver.Popen):
        kind.poll = _one_at_a_time(kind.poll)  # type: ignore[method-assign, assignment]
    os.register_at_fork(after_in_child=_forget_executors)
    with suppress(FileNotFoundError):
        tempfile.gettempdir()  # the first call holds a lock, which a `Manager` could inherit


def _one_at_a_time(poll: Poll) -> Poll:
    """Starting a process polls all the others, and could take a status from a job in `join`."""

    def locked(child: popen_fork.Popen, flag: int = os.WNOHANG) -> int | None:
        lock = vars(child).setdefault("polling", threading.Lock())
        if not lock.acquire(blocking=flag != os.WNOHANG):
            return child.returncode
        try:
            return poll(child, flag)
        finally:
            lock.release()

    return locked


def _forget_executors() -> None:
    """As it exits, a child would wake other jobs' executors, and could hang on their locks."""
    if executors := sys.modules.get("concurrent.futures.process"):
        getattr(executors, "_threads_wakeups", {}).clear()  # its import may be under way
