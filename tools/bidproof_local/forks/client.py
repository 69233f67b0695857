"""The market's end of a fork server."""

import asyncio
import json
import os
import select
import signal
import socket
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from bidproof.errors import SetupError
from bidproof_local.process import PYTHON, Process, inherited_environment

_PROGRAM = "bidproof_local.forks.server"


class Fork:
    """A child of the server, with as much of `subprocess.Popen` as a `Process` needs."""

    def __init__(self, connection: socket.socket) -> None:
        # None until the server has done its imports, and forked.
        self.pid: int | None = None
        self.returncode: int | None = None
        self._connection = connection

    def poll(self) -> int | None:
        """The server hangs up when the child ends, and does not tell its status."""
        if self.returncode is None:
            with suppress(BlockingIOError):
                with suppress(ConnectionError):
                    while pid := self._connection.recv(16):
                        self.pid = int(pid)
                self.abandon()
        return self.returncode

    def wait(self) -> None:
        while self.poll() is None:
            change = select.poll()
            change.register(self._connection, select.POLLIN)
            change.poll()

    async def begun(self) -> None:
        try:
            with suppress(ConnectionError):
                if pid := await asyncio.get_running_loop().sock_recv(self._connection, 16):
                    self.pid = int(pid)
        finally:
            if self.pid is None:
                self.abandon()

    def abandon(self) -> None:
        """One that has not begun never will."""
        self._connection.close()
        self.returncode = -1

    def send_signal(self, number: int) -> None:
        if self.pid is None:
            self.abandon()
        else:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)


class ForkServer(Process):
    """Its children end with it. If it has died, the next of them to start brings it back.

    One that has a `parent` is forked from that, and so imports only what the parent has not.
    """

    def __init__(
        self, name: str, modules: Sequence[str], parent: "ForkServer | None" = None
    ) -> None:
        # It has nothing to say: what it fails to import, a child fails to, and logs.
        super().__init__(f"{name}.forks", Path(os.devnull))
        self._modules = modules
        self._parent = parent
        self._requests: socket.socket | None = None

    async def start(self) -> None:
        self.launch()

    def launch(self) -> None:
        """Return at once, while it does its imports."""
        self.close()
        self._requests, theirs = _socket_pair()
        argv = [_PROGRAM, self.name, *self._modules]
        with theirs, self._open_log() as log:
            if self._parent:
                streams = [theirs.fileno(), log.fileno(), log.fileno()]
                self._child = self._parent.request(self.name, argv, streams)
            else:
                self._spawn([*PYTHON, "-m", *argv], env=inherited_environment(), stdin=theirs)

    async def stop(self) -> None:
        self.close()

    def interrupt(self) -> None:
        """End it and its children. It holds nothing to save, so it is killed."""
        self._signal(signal.SIGKILL)

    def close(self) -> None:
        self.interrupt()
        if self._child:
            self._child.wait()
        if self._requests:
            self._requests.close()

    def request(
        self,
        name: str,
        argv: Sequence[str | Path],
        streams: Sequence[int],
        settings: Mapping[str, str] | None = None,
        folder: Path | None = None,
    ) -> Fork:
        """Have a module run with its arguments, as `python -m` would, and return at once.

        `streams` are the descriptors of its standard input, output and error.
        """
        if not self.running:
            self.launch()
        assert self._requests
        module, *arguments = map(str, argv)
        request = [name, module, arguments, dict(settings or {}), folder and str(folder)]
        ours, theirs = _socket_pair()
        with suppress(ConnectionError):  # the fork is then seen to have ended
            with theirs:
                socket.send_fds(self._requests, [b"."], [theirs.fileno(), *streams])
            ours.sendall(f"{json.dumps(request)}\n".encode())
        ours.setblocking(False)
        return Fork(ours)

    async def fork(
        self,
        name: str,
        argv: Sequence[str | Path],
        settings: Mapping[str, str],
        folder: Path | None,
        log: int,
    ) -> Fork:
        """As `request`, but return once it runs."""
        with Path(os.devnull).open("rb") as nothing:
            fork = self.request(name, argv, [nothing.fileno(), log, log], settings, folder)
        await fork.begun()
        if fork.pid is None:
            raise SetupError(f"{name} did not start: the process that forks it has died")
        return fork


def _socket_pair() -> tuple[socket.socket, socket.socket]:
    pair = socket.socketpair()
    for each in pair:
        each.setblocking(True)  # whatever default timeout the calling program has set
    return pair
