"""A child process and all that it starts, which end together and never outlive the agent."""

import asyncio
import json
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any

from bidproof_executor.handlers import reaper


class _Reaper:
    """This program's end of the pipe to its reaper."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    def ensure_running(self) -> None:
        if self._process is None or self._process.poll() is not None:
            self._process = subprocess.Popen(
                [sys.executable, "-I", "-S", reaper.__file__],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                start_new_session=True,
            )

    def tell(self, group: int, *, running: bool, scratch: Path | None = None) -> None:
        assert self._process and self._process.stdin
        with suppress(BrokenPipeError):
            self._process.stdin.write(
                json.dumps([group, running, scratch], default=str).encode() + b"\n"
            )


_REAPER = _Reaper()


class ProcessGroup:
    """When its leader exits, the rest are killed. If the agent dies, `scratch` is removed too."""

    def __init__(
        self, argv: Sequence[str | Path], *, scratch: Path | None = None, **options: Any
    ) -> None:
        _REAPER.ensure_running()
        self.leader: subprocess.Popen[bytes] = subprocess.Popen(
            argv, start_new_session=True, **options
        )
        _REAPER.tell(self.leader.pid, running=True, scratch=scratch)
        self.status: Future[int] = Future()
        self.status.set_running_or_notify_cancel()  # so no waiter's cancellation reaches it
        threading.Thread(target=self._watch, name="bidproof-child", daemon=True).start()

    async def ended(self) -> int:
        return await asyncio.wrap_future(self.status)

    def kill(self) -> None:
        if not self.status.done():
            reaper.end_group(self.leader.pid)

    def _watch(self) -> None:
        status = self.leader.wait()
        reaper.end_group(self.leader.pid)
        _REAPER.tell(self.leader.pid, running=False)
        self.status.set_result(status)


def how_it_ended(status: int) -> str:
    if status < 0:
        return f"was ended by signal {-status} ({signal.strsignal(-status)})"
    return f"exited with status {status}"
