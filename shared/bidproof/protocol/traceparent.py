"""The W3C `traceparent` that puts a task under its requester's span."""

import re
from typing import NamedTuple

_FORM = re.compile(r"(?!ff)[0-9a-f]{2}-([0-9a-f]{32})-([0-9a-f]{16})-([0-9a-f]{2})(-.*)?")


class Traceparent(NamedTuple):
    trace: str
    span: str
    is_sampled: bool

    @classmethod
    def read(cls, text: str | None) -> "Traceparent | None":
        """As the standard asks, one that is malformed counts as none."""
        found = _FORM.fullmatch((text or "").strip())
        if not (found and int(found[1], 16) and int(found[2], 16)):
            return None
        return cls(found[1], found[2], bool(int(found[3], 16) & 1))

    def __str__(self) -> str:
        return f"00-{self.trace}-{self.span}-{self.is_sampled:02d}"
