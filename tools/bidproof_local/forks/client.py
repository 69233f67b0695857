"""The market's end of a fork server."""

import asyncio
import json
import os
import socket
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from bidproof_local.process import PYTHON, Process, inherited_environment


class Fork:
    """A child of the server, with as much of `subprocess.Popen` as a `Process` needs."""

    def __init__(self, pid: int, connection: socket.socket) -> None:
        self.pid = pid
        self.returncode: int | None = None
        self._connection = connection

    def poll(self) -> int | None:
        """The server hangs up when the child ends, and does not tell its status."""
        if self.returncode is None:
            with suppress(BlockingIOError):
                self._connection.recv(1)
                self._connection.close()
                self.returncode = -1
        return self.returncode

    def send_signal(self, number: int) -> None:
        with suppress(ProcessLookupError):
            os.kill(self.pid, number)


class ForkServer(Process):
    """Its children end with it. If it has died, the next of them to start brings it back."""

    def __init__(self, name: str, logs: Path, modules: Sequence[str]) -> None:
        # No agent's name has a dot, and so no agent has this log.
        super().__init__(f"the fork server of the {name}", logs / f"{name}.forks.log")
        self._modules = modules
        self._requests: socket.socket | None = None

    async def start(self) -> None:
        """Return at once, while it does its imports."""
        self._hang_up()
        self._requests, theirs = _socket_pair()
        with theirs:
            argv = [*PYTHON, "-m", "bidproof_local.forks.server", str(theirs.fileno())]
            self._spawn(
                [*argv, *self._modules], env=inherited_environment(), pass_fds=[theirs.fileno()]
            )

    async def stop(self) -> None:
        self._hang_up()
        await super().stop()

    async def fork(
        self,
        name: str,
        argv: Sequence[str | Path],
        settings: Mapping[str, str],
        folder: Path | None,
        log: BinaryIO,
    ) -> Fork:
        """Run a module with its arguments, as `python -m` would."""
        if not self.running:
            await self.start()
        assert self._requests
        module, *arguments = map(str, argv)
        ours, theirs = _socket_pair()
        try:
            with suppress(ConnectionError):
                with theirs:
                    socket.send_fds(self._requests, [b"."], [theirs.fileno(), log.fileno()])
                ours.setblocking(False)
                loop = asyncio.get_running_loop()
                request = json.dumps(
                    [name, module, arguments, dict(settings), folder and str(folder)]
                )
                await loop.sock_sendall(ours, f"{request}\n".encode())
                if pid := await loop.sock_recv(ours, 16):
                    return Fork(int(pid), ours)
            raise self.failure(f"did not start {name}")
        except BaseException:
            ours.close()
            raise

    def _hang_up(self) -> None:
        if self._requests:
            self._requests.close()


def _socket_pair() -> tuple[socket.socket, socket.socket]:
    pair = socket.socketpair()
    for each in pair:
        each.setblocking(True)  # whatever default timeout the calling program has set
    return pair


@asynccontextmanager
async def forking(
    name: str, logs: Path, modules: Sequence[str], *, children: int
) -> AsyncIterator[ForkServer | None]:
    """None for a single child, which gains nothing, and off Linux, where a fork may crash."""
    if children < 2 or sys.platform != "linux":
        yield None
        return
    server = ForkServer(name, logs, modules)
    try:
        await server.start()
        yield server
    finally:
        await server.stop()
