"""Gathers answers into packs, signs them and sends them."""

import asyncio
import math
from collections.abc import Callable
from typing import Generic, TypeVar

from pydantic_core import to_json

from bidproof.errors import BidproofError, from_refusal
from bidproof.protocol.limits import KIB
from bidproof.protocol.packs import MAX_PACKED_ANSWERS, AnswersTaken
from bidproof.protocol.replies import Done
from bidproof.transport.bus import Bus

T = TypeVar("T")

LARGEST_PACKED_BYTES = 8 * KIB
# The longest that the answer of a quick job waits for others.
GATHERING_SECONDS = 0.005


class Gathering(Generic[T]):
    """Passes on together what is added at the same moment or, if it may wait, soon after."""

    def __init__(self, pass_on: Callable[[list[T]], None]) -> None:
        self._pass_on = pass_on
        self._items: list[T] = []
        self._timer: asyncio.TimerHandle | None = None
        self._is_due = False

    def add(self, item: T, *, may_wait: bool) -> None:
        self._items.append(item)
        if self._is_due:
            return
        if not may_wait:
            self._is_due = True
            asyncio.get_running_loop().call_soon(self._flush)
        elif not self._timer:
            self._timer = asyncio.get_running_loop().call_later(GATHERING_SECONDS, self._flush)

    def _flush(self) -> None:
        if self._timer:
            self._timer.cancel()
        items, self._items, self._timer, self._is_due = self._items, [], None, False
        for start in range(0, len(items), MAX_PACKED_ANSWERS):
            self._pass_on(items[start : start + MAX_PACKED_ANSWERS])


async def say_one(bus: Bus, verb: str, body: bytes) -> None:
    """Repeat it until the market has replied. A refusal is raised."""
    await bus.request(verb, body, Done, patience=math.inf, signed=True)


async def say_pack(bus: Bus, verb: str, bodies: list[bytes]) -> dict[int, BidproofError] | None:
    """The refusals, by place. None if the pack was refused whole, which one answer may cause."""
    sign = bus.credentials.key.sign
    pack = to_json({"answers": [{"body": body, "signature": sign(body)} for body in bodies]})
    try:
        taken = await bus.request(f"{verb}s", pack, AnswersTaken, patience=math.inf)
    except BidproofError:
        return None
    return {place: from_refusal(**vars(problem)) for place, problem in taken.refused.items()}
