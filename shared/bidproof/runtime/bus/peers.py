"""Carries parcels and confirmations between services. What the bus loses, `links` sends again."""

import asyncio
from collections import defaultdict
from collections.abc import Callable

from nats.aio.msg import Msg

from bidproof.protocol import subjects
from bidproof.runtime.core.engine import Arrival, Confirmed, PeerMessage
from bidproof.runtime.core.links import Confirm, Parcel
from bidproof.transport.bus import Bus
from bidproof.transport.parts import Joiner

_HOLD_SECONDS = 0.03


class Peers:
    def __init__(self, bus: Bus, service: str, deliver: Callable[[Arrival], None]) -> None:
        self._bus = bus
        self._service = service
        self._deliver = deliver
        self._parts: defaultdict[str, Joiner] = defaultdict(Joiner)  # by sender
        self._held: defaultdict[str, list[Parcel]] = defaultdict(list)  # by receiver
        self._holds_some = asyncio.Event()
        self._sending = asyncio.Lock()

    async def listen(self) -> None:
        service = self._service
        await self._bus.subscribe(subjects.internal("confirm", service, "*"), self._on_confirm)
        await self._bus.subscribe(subjects.internal("parcel", service, "*", "*"), self._on_part)

    async def send(self, parcel: Parcel, *, can_wait: bool) -> None:
        self._held[parcel.peer].append(parcel)
        if can_wait:
            self._holds_some.set()
        else:
            await self._send_to(parcel.peer)

    async def send_held(self) -> None:
        while await self._holds_some.wait():
            await asyncio.sleep(_HOLD_SECONDS)
            self._holds_some.clear()
            for peer in list(self._held):
                await self._send_to(peer)

    async def _send_to(self, peer: str) -> None:
        async with self._sending:  # so that they stay in order
            for parcel in self._held.pop(peer, ()):
                subject = subjects.internal("parcel", peer, self._service, str(parcel.first))
                await self._bus.publish_in_parts(subject, parcel.body)

    async def _on_part(self, message: Msg) -> None:
        *_, peer, first = message.subject.split(".")
        if body := self._parts[peer].add(message):
            for number, line in enumerate(body.split(b"\n"), int(first)):
                self._deliver(PeerMessage(peer, number, line))

    async def _on_confirm(self, message: Msg) -> None:
        peer = message.subject.rpartition(".")[2]
        self._deliver(Confirmed(peer, Confirm.from_json(message.data)))
