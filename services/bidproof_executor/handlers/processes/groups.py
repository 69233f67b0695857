"""A child process and all that it starts, which end together and never outlive the agent."""

import asyncio
import os
import pickle
import resource
import secrets
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from weakref import WeakSet

from bidproof_executor.handlers.processes import reaper


class _Reaper:
    """This program's end of the sockets to its reaper and its keepers."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._sockets: WeakSet[socket.socket] = WeakSet()
        self._process: subprocess.Popen[bytes] | None = None
        self._mark = 0

    def start(self, mark: int) -> None:
        self._mark = mark
        self._socket, theirs = self._socket_pair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-I", "-S", reaper.__file__, str(mark)],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                start_new_session=True,
            )

    def new_keeper(self, streams: Sequence[int]) -> socket.socket:
        ours, theirs = self._socket_pair()
        with theirs, self._lock:
            if self._process is None or self._process.poll() is not None:
                self.start(self._mark)
            socket.send_fds(self._socket, [b"."], [theirs.fileno(), *streams])
            self._socket.recv(1)  # macOS loses a socket that is closed on its way
        return ours

    def close(self) -> None:
        for each in list(self._sockets):
            each.close()

    def _socket_pair(self) -> tuple[socket.socket, socket.socket]:
        pair = socket.socketpair()
        for each in pair:
            each.setblocking(True)  # whatever default timeout a handler has set
        self._sockets.update(pair)
        return pair


_reaper = _Reaper()


def _forget_reaper() -> None:
    """A forked child that kept the sockets open would hide the agent's death."""
    global _reaper
    _reaper.close()
    _reaper = _Reaper()


os.register_at_fork(after_in_child=_forget_reaper)


def end_descendants_at_exit() -> None:
    """On Linux, no process that this one starts from now on outlives it, by whatever means."""
    if sys.platform == "linux":
        mark = 2**62 + secrets.randbits(60)
        with suppress(ValueError):  # a sandbox may forbid it
            resource.setrlimit(reaper.MARK_LIMIT, (mark, resource.RLIM_INFINITY))
        _reaper.start(mark)


class ProcessGroup:
    """When its leader exits, the rest are killed. If it is killed, `scratch` is removed too.

    `streams` are the descriptors of its standard input, output and error.
    """

    def __init__(
        self,
        argv: Sequence[str | Path],
        streams: Sequence[int],
        *,
        env: Mapping[str, str | Path],
        cwd: Path,
        scratch: Path | None = None,
    ) -> None:
        variables = {os.fsencode(name): os.fsencode(value) for name, value in env.items()}
        request = (list(map(os.fsencode, argv)), bytes(cwd), variables, scratch and bytes(scratch))
        self._keeper = _reaper.new_keeper(streams)
        self._keeper.sendall(pickle.dumps(request))
        self.status: Future[int] = Future()
        self.status.set_running_or_notify_cancel()  # so no waiter's cancellation reaches it
        threading.Thread(target=self._watch, name="bidproof-child", daemon=True).start()

    async def ended(self) -> int:
        return await asyncio.wrap_future(self.status)

    def kill(self) -> None:
        with suppress(OSError):  # it has ended already
            self._keeper.shutdown(socket.SHUT_WR)

    def _watch(self) -> None:
        status = -signal.SIGKILL.value  # if the keeper itself is killed
        with self._keeper, suppress(ConnectionError, ValueError):
            status = int(self._keeper.recv(16))
        self.status.set_result(status)


def how_it_ended(status: int) -> str:
    if status < 0:
        return f"was ended by signal {-status} ({signal.strsignal(-status)})"
    return f"exited with status {status}"
