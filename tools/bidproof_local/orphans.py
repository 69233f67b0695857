"""Keeps a child from outliving its parent."""

import ctypes
import os
import signal
import sys
from collections.abc import Callable

_PR_SET_PDEATHSIG = 1


def bound_to_parent(orphan_signal: signal.Signals) -> Callable[[], None] | None:
    """What a new child runs so that Linux signals it when the thread that started it ends."""
    if sys.platform != "linux":
        return None
    prctl = ctypes.CDLL(None).prctl
    parent = os.getpid()

    def bind() -> None:
        # Until exec, the parent's handler would swallow the signal.
        if orphan_signal != signal.SIGKILL:
            signal.signal(orphan_signal, signal.SIG_DFL)
        prctl(_PR_SET_PDEATHSIG, int(orphan_signal))
        if os.getppid() != parent:
            os._exit(1)

    return bind
