"""Reads what a child process prints, in bounded memory."""

import asyncio
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO

from bidproof.limits import MIB


class Capture:
    """The last `limit` bytes of a stream. If `fatal`, the program is ended for writing more."""

    def __init__(self, limit: int, *, fatal: bool = False) -> None:
        self.data = bytearray()
        self.overflowed = False
        self._limit = limit
        self._fatal = fatal

    @contextmanager
    def reading(self, pipe: IO[bytes], stop: Callable[[], None]) -> Iterator[None]:
        loop, descriptor = asyncio.get_running_loop(), pipe.fileno()

        def read() -> None:
            try:
                chunk = os.read(descriptor, MIB)
            except BlockingIOError:
                return
            if not chunk:
                loop.remove_reader(descriptor)
            self.data += chunk
            if len(self.data) > self._limit:
                self.overflowed = True
                del self.data[: -self._limit]
                if self._fatal:
                    stop()

        with pipe:
            os.set_blocking(descriptor, False)
            loop.add_reader(descriptor, read)
            try:
                yield
                # One read empties a pipe. Its end may never come, if a daemon has inherited it.
                read()
            finally:
                loop.remove_reader(descriptor)

    def tail(self, chars: int) -> str:
        return self.data.decode(errors="replace").replace("\0", "\\x00").strip()[-chars:]
