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
_MOST_EARLY_PIECES = 256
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
    # By their starts, the pieces that came or were read before their turn.
    early: dict[int, bytes] = field(default_factory=dict)

    @property
    def room(self) -> int:
        return max(self.size, _LEAST_BYTES)

    @property
    def read_bytes(self) -> int:
        return self.size - len(self.data)

    def has_room_for(self, start: int, length: int) -> bool:
        """For one more early piece."""
        held = sum(map(len, self.early.values()))
        is_new = length > 0 and start not in self.early
        return is_new and len(self.early) < _MOST_EARLY_PIECES and held + length <= self.size


class Unfinished:
    """By reply subject, which begins with its principal's inbox. All share a bounded room."""

    def __init__(self, room: int = _ROOM_BYTES) -> None:
        # Pieces that other replicas pass on may overtake each other.
        self.allows_overtaking = False
        self._room = room
        self._messages: dict[str, _Message] = {}

    def join(self, inbox: str, piece: Piece, now: float) -> bytes | None:
        """The whole request, once this piece completes it."""
        if len(piece.data) == piece.whole_size:
            return piece.data
        request = self._messages.get(inbox)
        if request and (request.is_reply or request.size != piece.whole_size):
            request = None
        begins = piece.start == 0 and (not request or request.data)
        if inbox and (begins or (self.allows_overtaking and not request)):
            self._add(inbox, request := _Message(piece.whole_size, now, is_reply=False))
        if not request or not self._may_move(request, len(request.data), piece.start, piece.data):
            raise Unavailable("an earlier piece of this request is missing; send it all again")
        request.early[piece.start] = piece.data
        while len(request.data) in request.early:
            request.data += request.early.pop(len(request.data))
        request.touched_at = now
        return bytes(self._messages.pop(inbox).data) if len(request.data) == request.size else None

    def keep(self, inbox: str, reply: bytes, now: float) -> None:
        self._add(inbox, _Message(len(reply), now, is_reply=True, data=bytearray(reply)))

    def read(self, inbox: str, start: int, end: int, now: float) -> bytes:
        """The next bytes of a kept reply. Nothing if it is gone, or they are not the next."""
        reply = self._messages.get(inbox)
        if not reply or not reply.is_reply or (ahead := start - reply.read_bytes) < 0:
            return b""
        piece = bytes(reply.data[ahead : ahead + max(0, min(end - start, MAX_BODY_BYTES))])
        if not self._may_move(reply, reply.read_bytes, start, piece):
            return b""
        # Replies are read in the order in which they came, so the later ones are only waiting.
        for other in reversed(self._messages):
            if _owner(other) == _owner(inbox):
                self._messages[other].touched_at = now
            if other == inbox:
                break
        reply.early[start] = piece
        while reply.read_bytes in reply.early:
            del reply.data[: len(reply.early.pop(reply.read_bytes))]
        if not reply.data:
            del self._messages[inbox]
        return piece

    def _may_move(self, message: _Message, due: int, start: int, piece: bytes) -> bool:
        if self.allows_overtaking and start > due:
            return message.has_room_for(start, len(piece))
        return start == due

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
