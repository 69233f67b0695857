"""Reads what a child process prints, in bounded memory."""

import asyncio
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO

from bidproof.protocol.limits import MIB


class Capture:
    """The last `limit` bytes of a stream. If `fatal`, the program is ended for writing more.

    All that it reads is also added to `copy`.
    """

    def __init__(self, limit: int, *, fatal: bool = False, copy: "Capture | None" = None) -> None:
        self.data = bytearray()
        self.overflowed = False
        self._limit = limit
        self._fatal = fatal
        self._copy = copy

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
            self.add(chunk)
            if self.overflowed and self._fatal:
                stop()

        os.set_blocking(descriptor, False)
        loop.add_reader(descriptor, read)
        try:
            yield
            # One read empties a pipe. Its end may never come, if another process has inherited it.
            read()
        finally:
            loop.remove_reader(descriptor)

    def add(self, chunk: bytes) -> None:
        self.data += chunk
        if len(self.data) > self._limit:
            self.overflowed = True
            del self.data[: -self._limit]
        if self._copy:
            self._copy.add(chunk)

    @property
    def text(self) -> str:
        return self.data.decode(errors="replace")

    def tail(self, chars: int) -> str:
        return self.text.replace("\0", "\\x00").strip()[-chars:]
