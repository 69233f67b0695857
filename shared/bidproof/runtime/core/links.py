"""Messages between services take effect once and in order, whatever the bus does to them.

A sender numbers its messages for each peer and keeps them until the peer confirms that it has
committed them. A receiver applies only the number that it expects next.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from bidproof.protocol.base import Message
from bidproof.protocol.limits import KIB
from bidproof.runtime.core.tables import Table

_PARCEL_BYTES = 256 * KIB
_CONFIRM_SECONDS = 1


class Confirm(Message):
    """All messages up to this number are committed."""

    number: int
    resend: bool


@dataclass
class Link:
    peer: str
    sent: int = 0
    received: int = 0
    # A process that has just started cannot know what was on its way to the last one.
    missed_some: bool = True
    confirm_at: float = 0
    # The peer's last confirmation, if messages were outstanding then.
    lagging_at: int | None = None


@dataclass
class Parcel:
    """Messages `first` to `last` for one peer, a line each."""

    key: str
    peer: str
    first: int
    last: int
    packed_at: float
    body: bytes


class Links:
    def __init__(self) -> None:
        self.counts: Table[str, Link] = Table("links", Link, "peer")
        self.outbox: Table[str, Parcel] = Table("outbox", Parcel, "key")

    def pack(self, peer: str, lines: list[bytes], now: float) -> Iterator[Parcel]:
        link = self.counts.put(self._with(peer))
        for group in grouped(lines):
            first, link.sent = link.sent + 1, link.sent + len(group)
            body = b"\n".join(group)
            yield self.outbox.put(Parcel(f"{peer}:{first}", peer, first, link.sent, now, body))

    def accept(self, peer: str, number: int) -> bool:
        """Count a message as applied, unless it is a repeat or has overtaken another."""
        link = self._with(peer)
        if number != link.received + 1:
            link.missed_some |= number > link.received
            return False
        self.counts.put(link).received = number
        return True

    def confirmation(self, peer: str, now: float) -> Confirm | None:
        """What to tell a peer, if it is time to."""
        link = self._with(peer)
        if not link.missed_some and 0 < link.confirm_at - now <= _CONFIRM_SECONDS:
            return None
        confirm = Confirm(number=link.received, resend=link.missed_some)
        link.missed_some, link.confirm_at = False, now + _CONFIRM_SECONDS
        return confirm

    def confirmed(self, peer: str, confirm: Confirm) -> list[Parcel]:
        """Drop what the peer has. Return the rest, if it asks for that or makes no progress."""
        for parcel in self.unconfirmed(peer):
            if parcel.last <= confirm.number:
                self.outbox.drop(parcel.key)
        link = self._with(peer)
        stuck = link.lagging_at == confirm.number
        link.lagging_at = confirm.number if confirm.number < link.sent else None
        return self.unconfirmed(peer) if confirm.resend or stuck else []

    def unconfirmed(self, peer: str | None = None) -> list[Parcel]:
        parcels = (parcel for parcel in self.outbox.values() if peer in (None, parcel.peer))
        return sorted(parcels, key=lambda parcel: parcel.first)

    def _with(self, peer: str) -> Link:
        return self.counts.get(peer) or self.counts.remember(Link(peer))


def grouped(lines: Iterable[bytes]) -> Iterator[list[bytes]]:
    """In their order, and as many together as suit one message."""
    group: list[bytes] = []
    size = 0
    for line in lines:
        if group and size + len(line) > _PARCEL_BYTES:
            yield group
            group, size = [], 0
        group.append(line)
        size += len(line)
    yield group
