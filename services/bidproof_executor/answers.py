"""Signs answers and sends them. Those that are ready at the same moment share a message."""

import asyncio
import math

from pydantic_core import to_json

from bidproof.errors import BidproofError, from_refusal
from bidproof.protocol.limits import KIB
from bidproof.protocol.packs import MAX_PACKED_ANSWERS, AnswersTaken
from bidproof.protocol.replies import Done
from bidproof.transport.bus import Bus

_LARGEST_PACKED_BYTES = 8 * KIB

# A body, and whether a pack has delivered it.
_Ready = tuple[bytes, asyncio.Future[bool]]


class Answering:
    """For one verb: `result` or `verdict`."""

    def __init__(self, bus: Bus, verb: str) -> None:
        self._bus = bus
        self._verb = verb
        self._ready: list[_Ready] = []
        self._sending: set[asyncio.Task[None]] = set()

    async def send(self, body: bytes) -> None:
        """Repeat it until the market has replied. A refusal is raised."""
        if len(body) > _LARGEST_PACKED_BYTES or not await self._join_pack(body):
            await self._bus.request(self._verb, body, Done, patience=math.inf, signed=True)

    def _join_pack(self, body: bytes) -> asyncio.Future[bool]:
        if len(self._ready) in (0, MAX_PACKED_ANSWERS):
            self._ready = []
            sending = asyncio.create_task(self._send_pack(self._ready))
            self._sending.add(sending)
            sending.add_done_callback(self._sending.discard)
        delivered: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        self._ready.append((body, delivered))
        return delivered

    async def _send_pack(self, pack: list[_Ready]) -> None:
        if self._ready is pack:
            self._ready = []
        taken = await self._say_pack([body for body, _ in pack]) if len(pack) > 1 else None
        for place, (_, delivered) in enumerate(pack):
            if delivered.cancelled():
                continue
            if taken and (problem := taken.refused.get(place)):
                delivered.set_exception(from_refusal(**vars(problem)))
            else:
                delivered.set_result(taken is not None)

    async def _say_pack(self, bodies: list[bytes]) -> AnswersTaken | None:
        sign = self._bus.credentials.key.sign
        pack = to_json({"answers": [{"body": body, "signature": sign(body)} for body in bodies]})
        try:
            return await self._bus.request(f"{self._verb}s", pack, AnswersTaken, patience=math.inf)
        except BidproofError:
            return None  # one answer may have spoiled it, so each goes alone
