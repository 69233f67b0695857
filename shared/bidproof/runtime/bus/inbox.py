"""What waits for a batch. Each sender has its own line and rate, so none can starve the others."""

from collections import Counter, deque

from bidproof.errors import Unavailable
from bidproof.protocol.limits import KIB, MIB
from bidproof.runtime.core.engine import Arrival, PeerMessage, PrincipalCommand

_BATCH_ARRIVALS = 1000
_BATCH_BYTES = 512 * KIB
_LINE_BYTES = 8 * MIB
_PEER_LINE_BYTES = 32 * MIB
_ALL_LINES_BYTES = 64 * MIB
_LEAST_LINE_BYTES = 16 * KIB
# What a parsed arrival takes besides its text, which bounds their number too.
_BYTES_PER_ARRIVAL = KIB
_BUSY_ARRIVALS = 8
_AMPLE_ARRIVALS = 250
_PAUSE_PER_ARRIVAL = 0.001
_LONGEST_PAUSE_SECONDS = 0.03
_BURST_SECONDS = 2
_BYTES_PER_REQUEST = 4 * KIB


class Inbox:
    def __init__(self) -> None:
        self._lines: dict[str, deque[Arrival]] = {}
        self._room_taken: Counter[str] = Counter()
        self._all_room_taken = 0

    def __bool__(self) -> bool:
        return bool(self._lines)

    def add(self, arrival: Arrival) -> None:
        """What finds no room comes again: a request is refused, and a peer repeats its parcels."""
        if isinstance(arrival, PrincipalCommand):
            sender = arrival.request.sender.name
            self._check_room(sender, is_heartbeat=arrival.verb == "offer")
        elif isinstance(arrival, PeerMessage):
            if self._room_taken[sender := f"_{arrival.peer}"] > _PEER_LINE_BYTES:
                return
        else:
            sender = ""
        if sender not in self._lines:
            self._lines[sender] = deque()
        self._lines[sender].append(arrival)
        self._take_room(sender, _size(arrival) + _BYTES_PER_ARRIVAL)

    def take_batch(self) -> list[Arrival]:
        """An equal share of the batch from each line, and the rest from those that have more."""
        batch: list[Arrival] = []
        size = 0
        while self._lines and len(batch) < _BATCH_ARRIVALS and size < _BATCH_BYTES:
            share = size + _BATCH_BYTES // (4 * len(self._lines))
            line = self._lines.pop(sender := next(iter(self._lines)))
            count_before, size_before = len(batch), size
            while line and size <= share and len(batch) < _BATCH_ARRIVALS:
                batch.append(arrival := line.popleft())
                size += _size(arrival)
            taken = size - size_before + (len(batch) - count_before) * _BYTES_PER_ARRIVAL
            self._take_room(sender, -taken)
            if line:
                self._lines[sender] = line
        return batch

    def _check_room(self, sender: str, *, is_heartbeat: bool) -> None:
        # When all is full, a sender with little waiting still gets in, and so does a heartbeat.
        most = _LINE_BYTES if self._all_room_taken < _ALL_LINES_BYTES else _LEAST_LINE_BYTES
        if self._room_taken[sender] > most + _LINE_BYTES * is_heartbeat:
            raise Unavailable(
                "too many of its requests wait to be handled; slow down", reason="slow_down"
            )

    def _take_room(self, sender: str, size: int) -> None:
        self._room_taken[sender] += size
        self._all_room_taken += size

    def pause_after(self, batch: list[Arrival]) -> float:
        """Under load, let the next batch fill: a commit costs as much as dozens of arrivals."""
        waiting = sum(map(len, self._lines.values()))
        if len(batch) < _BUSY_ARRIVALS or waiting >= _AMPLE_ARRIVALS:
            return 0
        return min(len(batch) * _PAUSE_PER_ARRIVAL, _LONGEST_PAUSE_SECONDS)


def _size(arrival: Arrival) -> int:
    if isinstance(arrival, PrincipalCommand):
        return len(arrival.request.raw)
    return len(arrival.line) if isinstance(arrival, PeerMessage) else 0


class RateLimit:
    """A bucket per principal, which fills at a steady rate."""

    def __init__(self, per_second: float) -> None:
        self._per_second = per_second
        self._empty_at: dict[str, float] = {}

    def spend(self, who: str, size: int, now: float) -> None:
        """A large request may overdraw the bucket, or it could never be made."""
        empty_at = max(self._empty_at.get(who, 0), now - _BURST_SECONDS)
        if empty_at > now:
            raise Unavailable(
                f"the limit is {self._per_second:g} requests a second; slow down",
                reason="slow_down",
            )
        self._empty_at[who] = empty_at + (1 + size / _BYTES_PER_REQUEST) / self._per_second
