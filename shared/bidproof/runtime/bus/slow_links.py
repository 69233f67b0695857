"""Messages that cross a slow link in pieces: requests still arriving, and replies still unread."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from bidproof.errors import Invalid, TooLarge, Unavailable
from bidproof.protocol.limits import KIB, MAX_MESSAGE_BYTES, MIB
from bidproof.transport.bus import PIECE_HEADER
from bidproof.transport.parts import MAX_BODY_BYTES

_ROOM_BYTES = 128 * MIB
# What the smallest message counts as, which bounds their number.
_LEAST_BYTES = 64 * KIB
_IDLE_SECONDS = 30
_PIECE = re.compile(r"(\d{1,9})/(\d{1,9})", re.ASCII)


class Piece(NamedTuple):
    data: bytes
    start: int
    whole_size: int

    @classmethod
    def of(cls, data: bytes, header: str | None) -> Self:
        """A message without the header is its own only piece."""
        if header is None:
            return cls(data, 0, len(data))
        if not (place := _PIECE.fullmatch(header)) or int(place[1]) + len(data) > int(place[2]):
            raise Invalid(f"{PIECE_HEADER} must be where the piece starts, `/`, and the whole size")
        if int(place[2]) > MAX_BODY_BYTES:
            raise TooLarge(f"a request is at most {MAX_MESSAGE_BYTES // MIB} MiB, in pieces too")
        return cls(data, int(place[1]), int(place[2]))


@dataclass
class _Message:
    size: int
    touched_at: float
    is_reply: bool
    data: bytearray = field(default_factory=bytearray)

    @property
    def room(self) -> int:
        return max(self.size, _LEAST_BYTES)


class Unfinished:
    """By reply subject, which begins with its principal's inbox. All share a bounded room."""

    def __init__(self, room: int = _ROOM_BYTES) -> None:
        self._room = room
        self._messages: dict[str, _Message] = {}

    def join(self, inbox: str, piece: Piece, now: float) -> bytes | None:
        """The whole request, once this piece completes it."""
        if len(piece.data) == piece.whole_size:
            return piece.data
        if piece.start == 0 and inbox:
            self._add(inbox, _Message(piece.whole_size, now, is_reply=False))
        request = self._messages.get(inbox)
        expected = request and not request.is_reply and (len(request.data), request.size)
        if not request or expected != (piece.start, piece.whole_size):
            raise Unavailable("an earlier piece of this request is missing; send it all again")
        request.data += piece.data
        request.touched_at = now
        return bytes(self._messages.pop(inbox).data) if len(request.data) == request.size else None

    def keep(self, inbox: str, reply: bytes, now: float) -> None:
        self._add(inbox, _Message(len(reply), now, is_reply=True, data=bytearray(reply)))

    def read(self, inbox: str, start: int, end: int, now: float) -> bytes:
        """The next bytes of a kept reply. Nothing if it is gone, or they are not the next."""
        reply = self._messages.get(inbox)
        if not reply or not reply.is_reply or start != reply.size - len(reply.data):
            return b""
        # Replies are read in the order in which they came, so the later ones are only waiting.
        for other in reversed(self._messages):
            if _owner(other) == _owner(inbox):
                self._messages[other].touched_at = now
            if other == inbox:
                break
        piece = bytes(reply.data[: max(0, min(end - start, MAX_BODY_BYTES))])
        del reply.data[: len(piece)]
        if not reply.data:
            del self._messages[inbox]
        return piece

    def _add(self, inbox: str, new: _Message) -> None:
        """Where room is short, take it from a principal that would still hold more than this."""
        self._messages = {
            other: message
            for other, message in self._messages.items()
            if other != inbox and new.touched_at - message.touched_at < _IDLE_SECONDS
        }
        held: Counter[str] = Counter()
        for other, message in self._messages.items():
            held[_owner(other)] += message.room
        while self._messages and held.total() + new.room > self._room:
            ((greediest, most),) = held.most_common(1)
            if most <= held[_owner(inbox)] + new.room:
                raise Unavailable(
                    "too many large messages are under way; try again shortly", reason="slow_down"
                )
            newest = next(each for each in reversed(self._messages) if _owner(each) == greediest)
            held[greediest] -= self._messages.pop(newest).room
        self._messages[inbox] = new


def _owner(inbox: str) -> str:
    return inbox.partition(".")[0]
