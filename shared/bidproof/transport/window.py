"""Keeps about a second's worth of bytes on a link, so that heartbeats never queue for longer."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from bidproof.protocol.limits import KIB

_QUEUE_SECONDS = 1
_FASTEST_GROWTH = 4
_SMALLEST_BYTES = 4 * KIB
_FIRST_BYTES = 32 * KIB
# A file's chunk fits, and a link that suddenly falls to 2 Mbit/s clears it before pings give up.
_LARGEST_BYTES = 1400 * KIB

# Given the start and end of a piece, it waits for that piece to cross, and says whether it did.
Carrier = Callable[[int, int], Awaitable[bool]]


class Window:
    """How many bytes may be under way in one direction. It follows the link's speed."""

    def __init__(self) -> None:
        self.size = _FIRST_BYTES
        self._turn = asyncio.Lock()
        # The length of each piece. One whose message was abandoned still takes up the link.
        self._under_way: dict[asyncio.Task[bool], int] = {}

    async def move(self, size: int, carry: Carrier) -> bool:
        """Carry a message in pieces, after those that came before it. False if a piece failed."""
        pieces: list[asyncio.Task[bool]] = []
        async with self._turn:
            start = 0
            while start < size:
                length = await self._room_for(size - start)
                if not all(piece.result() for piece in pieces if piece.done()):
                    return False
                pieces = [piece for piece in pieces if not piece.done()]
                pieces.append(self._launch(carry, start, length))
                start += length
        await asyncio.wait(pieces)
        return all(piece.result() for piece in pieces)

    def note(self, size: int, seconds: float) -> None:
        """Learn from how long some bytes took. A few that were quick say nothing against more."""
        fitting = int(size * _QUEUE_SECONDS / max(seconds, _QUEUE_SECONDS / _FASTEST_GROWTH))
        if (fitting > self.size) == (seconds < _QUEUE_SECONDS):
            self.size = max(_SMALLEST_BYTES, min(fitting, _LARGEST_BYTES))

    def start_again(self) -> None:
        """After a loss, assume nothing of the link."""
        self.size = min(self.size, _FIRST_BYTES)

    async def _room_for(self, wanted: int) -> int:
        # Half of the window, so that one piece keeps the link busy while another is confirmed.
        while (length := min(wanted, self.size // 2)) > self.size - sum(self._under_way.values()):
            await asyncio.wait(self._under_way, return_when=asyncio.FIRST_COMPLETED)
        return length

    def _launch(self, carry: Carrier, start: int, length: int) -> asyncio.Task[bool]:
        queued, began = sum(self._under_way.values()) + length, time.monotonic()

        async def cross() -> bool:
            if crossed := await carry(start, start + length):
                self.note(queued, time.monotonic() - began)
            else:
                self.start_again()
            return crossed

        piece = asyncio.create_task(cross())
        self._under_way[piece] = length
        piece.add_done_callback(self._under_way.pop)
        return piece
