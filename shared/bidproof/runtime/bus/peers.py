"""Carries parcels between services over JetStream. What it loses, the sender's outbox still has.

A cluster's JetStream can take many seconds to elect leaders after a fault. Work never waits for
that: a sender that has to repeat a parcel sends straight to its peers for a while.
"""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

import nats.errors
from nats.aio.msg import Msg
from nats.js import api
from nats.js.errors import NotFoundError

from bidproof.protocol import subjects
from bidproof.protocol.limits import MIB
from bidproof.runtime.core.engine import Arrival, Confirmed, PeerMessage
from bidproof.runtime.core.links import Confirm, Parcel
from bidproof.transport.bus import Bus

_FRAME_BYTES = MIB
# The outbox still holds whatever a stream drops.
_STREAM_BYTES = 32 * MIB
_STREAM_SECONDS = 5
_DETOUR_SECONDS = 10
_FIRST_REPAIR_SECONDS = 0.5
_REPAIR_EVERY_SECONDS = 2


class Post:
    def __init__(
        self,
        bus: Bus,
        service: str,
        replicas: int,
        on_heard: Callable[[], None],
        deliver: Callable[[Arrival], None],
    ) -> None:
        self._bus = bus
        self._service = service
        self._replicas = replicas
        self._on_heard = on_heard
        self._deliver = deliver
        self._stream = f"BIDPROOF_{service.upper()}"
        self._delivery_subject = subjects.internal("delivery", service)
        self._unfinished: dict[str, tuple[int, list[bytes]]] = {}
        self._last_sent: dict[str, int] = {}
        self._detour_until = 0.0
        self._listening = False
        self._has_heard = False  # from its consumer, since the last probe

    async def open(self) -> None:
        await self._bus.subscribe(
            subjects.internal("confirm", self._service, "*"), self._on_confirm
        )
        await self._bus.subscribe(subjects.internal("detour", self._service, "*"), self._unpack)
        self._bus.on_reconnect.append(self._take_detour)
        try:
            async with asyncio.timeout(_FIRST_REPAIR_SECONDS):
                await self._listen()
        except (nats.errors.Error, TimeoutError):
            self._take_detour()
        await self.probe()

    async def keep_in_repair(self) -> None:
        while True:
            await asyncio.sleep(_REPAIR_EVERY_SECONDS)
            if not self._has_heard:
                with suppress(nats.errors.Error, TimeoutError):
                    await self._listen()
            await self.probe()

    async def _listen(self) -> None:
        await self.repair()
        if not self._listening:
            # What it holds may predate a restored backup. Senders repeat what is still theirs.
            await self._bus.nats.jetstream().purge_stream(self._stream)
            await self._bus.subscribe(self._delivery_subject, self._on_frame)
            self._listening = True

    async def repair(self) -> None:
        """Make the stream and its consumer if they are gone, which looks just like quiet."""
        jetstream = self._bus.nats.jetstream()
        try:
            await jetstream.consumer_info(self._stream, self._service)
        except NotFoundError:
            await jetstream.add_stream(
                name=self._stream,
                subjects=[subjects.internal("parcel", self._service, "*")],
                max_age=_STREAM_SECONDS,
                num_replicas=self._replicas,
                max_bytes=_STREAM_BYTES,
            )
            await jetstream.add_consumer(
                self._stream,
                durable_name=self._service,
                deliver_subject=self._delivery_subject,
                # What confirms a parcel is the receiver's word to the sender, after its commit.
                ack_policy=api.AckPolicy.NONE,
                deliver_policy=api.DeliverPolicy.NEW,
                mem_storage=True,
            )

    async def probe(self) -> None:
        """Send an empty frame to ourselves, the same way that parcels come."""
        self._has_heard = False
        await self._bus.publish(subjects.internal("parcel", self._service, self._service), b"")

    async def send(self, parcel: Parcel) -> None:
        if parcel.last <= self._last_sent.get(parcel.peer, 0):
            self._take_detour()
        self._last_sent[parcel.peer] = parcel.last
        route = "detour" if time.monotonic() < self._detour_until else "parcel"
        subject = subjects.internal(route, parcel.peer, self._service)
        starts = range(0, len(parcel.body), _FRAME_BYTES)
        for place, start in enumerate(starts):
            label = b"%d %d %d\n" % (parcel.first, place, len(starts))
            await self._bus.publish(subject, label + parcel.body[start : start + _FRAME_BYTES])

    def _take_detour(self) -> None:
        self._detour_until = time.monotonic() + _DETOUR_SECONDS

    async def _on_frame(self, message: Msg) -> None:
        self._has_heard = True
        self._on_heard()
        if message.data:
            await self._unpack(message)

    async def _unpack(self, message: Msg) -> None:
        peer = message.subject.rpartition(".")[2]
        label, _, frame = message.data.partition(b"\n")
        first, place, count = map(int, label.split())
        begun, frames = self._unfinished.pop(peer, (first, []))
        if place == 0:
            frames = []
        elif (begun, len(frames)) != (first, place):
            return  # a frame was lost, and the whole parcel will come again
        frames.append(frame)
        if len(frames) < count:
            self._unfinished[peer] = (first, frames)
            return
        for number, line in enumerate(b"".join(frames).split(b"\n"), first):
            self._deliver(PeerMessage(peer, number, line))

    async def _on_confirm(self, message: Msg) -> None:
        peer = message.subject.rpartition(".")[2]
        self._deliver(Confirmed(peer, Confirm.from_json(message.data)))
