"""Splits a body that is too large for one NATS message, and joins it again."""

from collections.abc import Iterator

from nats.aio.msg import Msg

from bidproof.protocol.limits import MAX_HEADER_BYTES, MAX_MESSAGE_BYTES

# A part's place among the parts, as in `2/3`. A body that fits one message has none.
PART_HEADER = "Bidproof-Part"
MAX_BODY_BYTES = MAX_MESSAGE_BYTES - MAX_HEADER_BYTES


def split(body: bytes) -> Iterator[tuple[bytes, dict[str, str] | None]]:
    """Each part, with its headers."""
    starts = range(0, len(body), MAX_BODY_BYTES)
    for place, start in enumerate(starts, 1):
        headers = {PART_HEADER: f"{place}/{len(starts)}"} if len(starts) > 1 else None
        yield body[start : start + MAX_BODY_BYTES], headers


class Joiner:
    """Collects the parts of one body after another. Those of one body share their subject."""

    def __init__(self) -> None:
        self._subject = ""
        self._parts: list[bytes] = []

    def add(self, message: Msg) -> bytes | None:
        """The body, once its last part has come. It is empty if a part was lost."""
        place, count = map(int, (message.headers or {}).get(PART_HEADER, "1/1").split("/"))
        if (message.subject, place) != (self._subject, len(self._parts) + 1):
            self._subject, self._parts = message.subject, []
        if place == len(self._parts) + 1:
            self._parts.append(message.data)
        if place < count:
            return None
        parts, self._parts = self._parts, []
        return b"".join(parts)
