"""Keeps a check that grows with the job from taking more than a small share of its time."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

_SHARE = 0.02
_BURST_SECONDS = 0.1


class Allowance:
    def __init__(self) -> None:
        self._paid_until = 0.0

    @property
    def is_left(self) -> bool:
        return self._paid_until < time.monotonic() + _BURST_SECONDS / _SHARE

    @contextmanager
    def spending(self) -> Iterator[None]:
        # The thread's own time, as it may have to wait for the interpreter.
        began = time.thread_time()
        yield
        spent = time.thread_time() - began
        self._paid_until = max(self._paid_until, time.monotonic()) + spent / _SHARE
