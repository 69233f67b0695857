"""Makes a child that a handler forks behave as the child of a plain script would."""

import io
import os
import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

_ENDING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

_agents: list[object] = []
_forking = threading.local()


@contextmanager
def safe_forks(agent: object) -> Iterator[None]:
    """While an agent works, children inherit neither the signal handlers nor a locked stream."""
    _agents.append(agent)
    try:
        yield
    finally:
        _agents.remove(agent)


class ForkBoundary:
    """Ends a forked child as it leaves its handler, or it would go on as a second agent."""

    def __enter__(self) -> None:
        self._parent = os.getpid()

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if os.getpid() != self._parent:
            _exit(error)


def _exit(error: BaseException | None) -> NoReturn:
    status = 1
    try:
        match error:
            case None | SystemExit(code=None):
                status = 0
            case SystemExit(code=int(code)):
                status = code
            case _:
                traceback.print_exception(error)
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        os._exit(status)


def _hold_signals() -> None:
    # A child may be terminated before it has run a line.
    _forking.mask = signal.pthread_sigmask(signal.SIG_BLOCK, _ENDING if _agents else ())


def _release_signals() -> None:
    signal.pthread_sigmask(signal.SIG_SETMASK, _forking.mask)


def _reset_child() -> None:
    if not _agents:
        return
    # Through this descriptor, the agent's loop would take the child's signals for its own.
    signal.set_wakeup_fd(-1)
    for number in _ENDING:
        if callable(signal.getsignal(number)):
            usual = signal.default_int_handler if number == signal.SIGINT else signal.SIG_DFL
            signal.signal(number, usual)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(buffer := getattr(stream, "buffer", None), io.BufferedWriter):
            # A new lock, since a thread that was printing holds the old one for ever.
            io.BufferedWriter.__init__(buffer, buffer.raw)


os.register_at_fork(after_in_child=_reset_child)
os.register_at_fork(
    before=_hold_signals, after_in_parent=_release_signals, after_in_child=_release_signals
)
