"""A child process that writes to a log file, and does not outlive its parent."""

import asyncio
import fcntl
import os
import signal
import subprocess
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, Protocol

from bidproof.errors import SetupError
from bidproof.protocol.limits import MIB
from bidproof_local.orphans import bound_to_parent

_POLL_SECONDS = 0.005
_START_SECONDS = 120
_LEFTOVER_SECONDS = 30
_MAX_LOG_BYTES = 16 * MIB
_TAIL_BYTES = 4000
_TAIL_LINES = 12

# -P: no file in the user's folder may stand in for a module. -u: prints reach the log.
PYTHON = (sys.executable, "-P", "-u")
# Inherited, these would point a child at another market or hand it another's secrets or port.
_NOT_INHERITED = (
    "BIDPROOF_NATS_URL",
    "BIDPROOF_CREDS",
    "BIDPROOF_DATABASE_URL",
    "BIDPROOF_HEALTH_ADDRESS",
)


class Child(Protocol):
    returncode: int | None

    @property
    def pid(self) -> int | None: ...

    def poll(self) -> int | None: ...

    def wait(self) -> object: ...

    def send_signal(self, number: int, /) -> None: ...


class Process(ABC):
    """It belongs to no event loop: one may start it, and another stop it."""

    stop_signal = signal.SIGTERM
    stop_seconds = 30
    # What it is sent when its parent dies without having stopped it.
    orphan_signal = signal.SIGKILL

    def __init__(self, name: str, log: Path) -> None:
        self.name = name
        self.log = log
        self._child: Child | None = None
        self._log_start = 0

    @abstractmethod
    async def start(self) -> None:
        """Start it, or start it again after it has ended."""

    async def is_online(self) -> bool | None:
        """Whether the market hears from it. None where that is not known."""
        return None

    @property
    def pid(self) -> int | None:
        return self._child.pid if self._child else None

    @property
    def running(self) -> bool:
        if self._child is None or self._child.returncode is not None:
            return False
        if self._child.poll() is None:
            return True
        # It led a process group, in which it may have left children.
        if self._child.pid:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._child.pid, signal.SIGKILL)
        return False

    async def stop(self) -> None:
        """Ask it to end, and kill it if it does not."""
        self._signal(self.stop_signal)
        try:
            await _until(lambda: not self.running, self.stop_seconds)
        finally:
            await self.kill()

    async def kill(self) -> None:
        """End it as a crash would."""
        self._signal(signal.SIGKILL)
        await _until(lambda: not self.running, self.stop_seconds)

    def failure(self, what_happened: str) -> SetupError:
        """An error whose notes are the last lines that the process logged."""
        error = SetupError(f"{self.name} {what_happened}; its log is {self.log}")
        for line in self.said()[-_TAIL_BYTES:].decode(errors="replace").splitlines()[-_TAIL_LINES:]:
            error.add_note(f"{self.name} | {line}")
        return error

    def _open_log(self) -> BinaryIO:
        self.log.parent.mkdir(0o700, parents=True, exist_ok=True)
        if self.log.exists() and self.log.stat().st_size > _MAX_LOG_BYTES:
            self.log.replace(self.log.with_suffix(".old"))
        log = self.log.open("ab")
        self._log_start = log.tell()
        return log

    def _spawn(self, argv: Sequence[str | Path], **options: Any) -> None:
        options.setdefault("stdin", subprocess.DEVNULL)
        with self._open_log() as log:
            self._child = subprocess.Popen(
                argv,
                stdout=log,
                stderr=log,
                # Ctrl-C then reaches only the parent, which stops its children in order.
                start_new_session=True,
                preexec_fn=bound_to_parent(self.orphan_signal),
                **options,
            )

    async def _until_it_says(self, words: bytes) -> None:
        await _until(lambda: not self.running or words in self.said(), _START_SECONDS)
        if words not in self.said():
            await self.kill()
            raise self.failure("did not start")

    def said(self) -> bytes:
        """What it has logged since it last started."""
        with suppress(FileNotFoundError), self.log.open("rb") as log:
            log.seek(self._log_start)
            return log.read()
        return b""

    def _signal(self, number: signal.Signals) -> None:
        if self._child and self.running:
            self._child.send_signal(number)


def inherited_environment() -> dict[str, str]:
    return {key: value for key, value in os.environ.items() if key not in _NOT_INHERITED}


@asynccontextmanager
async def claimed(folder: Path) -> AsyncIterator[int]:
    """Lock a server's folder, and yield the descriptor for the server to inherit.

    The lock lasts as long as any process that inherited it. So once it is ours, nothing is left of
    an earlier server, however that one ended.
    """
    folder.mkdir(0o700, parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        if not await _until(lambda: try_lock(descriptor), _LEFTOVER_SECONDS):
            raise SetupError(f"a server from an earlier start still uses {folder}. Stop it first")
        yield descriptor
    finally:
        os.close(descriptor)


def try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


async def _until(condition: Callable[[], bool], seconds: float) -> bool:
    give_up_at = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > give_up_at:
            return False
        await asyncio.sleep(_POLL_SECONDS)
    return True
