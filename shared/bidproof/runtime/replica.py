"""The loop that all services share: take what waits, decide, commit once, then speak."""

import asyncio
import gc
import time
import uuid
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from random import SystemRandom
from typing import TYPE_CHECKING, Any, Generic

import asyncpg
import nats.errors
import structlog
from nats.aio.msg import Msg

from bidproof.common.asyncio_tasks import end
from bidproof.common.logs import origin
from bidproof.errors import SetupError, Unavailable
from bidproof.protocol import subjects
from bidproof.protocol.credentials import Credentials
from bidproof.protocol.limits import MIB
from bidproof.protocol.packs import work_pack
from bidproof.runtime.bus.inbox import Inbox
from bidproof.runtime.bus.peers import Peers
from bidproof.runtime.bus.requests import Requests, refuse_all
from bidproof.runtime.config import Config
from bidproof.runtime.core.engine import (
    TICK_SECONDS,
    Arrival,
    BackgroundMessage,
    Effects,
    Engine,
    PeerMessage,
    Poison,
    PrincipalCommand,
    Replayed,
    Tick,
)
from bidproof.runtime.core.links import grouped
from bidproof.runtime.core.step import S
from bidproof.runtime.definition import Reader, Service
from bidproof.runtime.faults import Faults, is_outage
from bidproof.runtime.health.metrics import LOADING, NO_BUS, NO_DATABASE, Vitals
from bidproof.runtime.health.traces import traces_for
from bidproof.runtime.postgres.connections import SILENCE_SECONDS
from bidproof.runtime.postgres.errors import FAILURES, NoDatabase
from bidproof.runtime.postgres.storage import Storage
from bidproof.runtime.server_versions import check_nats
from bidproof.runtime.standby import stand_by
from bidproof.transport.bus import Bus

if TYPE_CHECKING:
    from bidproof.runtime.health.span_export import Traces

_REPORT_SECONDS = 2
_RETRY_SECONDS = 0.25
_REFUSING_SECONDS = 2
_VACUUM_EVERY_BYTES = 32 * MIB
_LOADING_REPORT_SECONDS = 30

# What an outage looks like. Postgres refusing the data itself is not one.
_BAD_DATA = (asyncpg.DataError, asyncpg.IntegrityConstraintViolationError)
_OUTAGE: tuple[type[Exception], ...] = (*FAILURES, Unavailable, nats.errors.Error)
_MISTAKEN_SET_UP = (SetupError, asyncpg.InsufficientPrivilegeError)

log = structlog.get_logger()


async def serve(service: Service[S], config: Config, vitals: Vitals | None = None) -> None:
    """Run a replica until cancelled. It stands by while another is active, and outlasts outages."""
    credentials = Credentials.read(config.folder.creds)
    vitals = vitals or Vitals(service.name)
    last_fault, was_active = "", False
    faults, traces = Faults(service.name), traces_for(service.name)

    def standing_by() -> None:
        check_nats(bus)
        vitals.known_problem, vitals.is_standby = "", True
        vitals.saw(NO_DATABASE)
        if bus.nats.is_connected:
            vitals.saw(NO_BUS)

    while True:
        bus = Bus(config.nats_url, credentials)
        if was_active:
            gc.collect()  # the old state is caught in cycles, and would stay beside the new one
            was_active = False
        vitals.expect(NO_BUS)
        try:
            await bus.open(patience=SILENCE_SECONDS)
            check_nats(bus)
            vitals.expect(NO_DATABASE)
            async with Storage.take_over(
                config.database_url,
                service.name,
                service.package,
                standing_by,
                partial(stand_by, service, config, bus, vitals),
            ) as store:
                last_fault, was_active = "", True
                try:
                    await ActiveReplica(service, config, bus, store, vitals, traces).run()
                except Exception as error:
                    if is_outage(error) or isinstance(error, _MISTAKEN_SET_UP):
                        raise
                    await bus.close()
                    await _report_fault(service, config, faults, vitals, error)
        except _OUTAGE as error:
            vitals.known_problem = str(error) if isinstance(error, NoDatabase) else ""
            if (fault := vitals.known_problem or origin(error)) != last_fault:
                log.warning("service_interrupted", service=service.name, error=fault)
            last_fault = fault
        finally:
            await bus.close()
        await asyncio.sleep(_RETRY_SECONDS)


async def _report_fault(
    service: Service[S], config: Config, faults: Faults, vitals: Vitals, fault: Exception
) -> None:
    """It still holds the lock, so no sound replica answers beside it."""
    log.error("service_failed", service=service.name, error=origin(fault))
    if not (error := faults.note(fault)):
        return
    vitals.known_problem = str(error)
    bus = Bus(config.nats_url, Credentials.read(config.folder.creds))
    try:
        await bus.open(patience=SILENCE_SECONDS)
        await refuse_all(service, bus, error)
        await asyncio.sleep(_REFUSING_SECONDS)
    finally:
        await bus.close()


class ActiveReplica(Generic[S]):
    """One unbroken stretch as the active replica."""

    def __init__(
        self,
        service: Service[S],
        config: Config,
        bus: Bus,
        storage: Storage,
        vitals: Vitals,
        traces: "Traces | None",
    ) -> None:
        self._service = service
        self._config = config
        self._bus = bus
        self._storage = storage
        self._vitals = vitals
        self._traces = traces
        self._waiting = Inbox()
        self._wake = asyncio.Event()
        self._has_work = asyncio.Event()
        self._sent_bytes = 0
        self._vacuum_due = asyncio.Event()
        self._peers = Peers(bus, service.name, self._deliver)
        self._log = log.bind(service=service.name)

    async def run(self) -> None:
        self._vitals.known_problem, self._vitals.is_standby = LOADING, False
        reporting = asyncio.create_task(self._report_loading())
        try:
            await self._begin()
        finally:
            reporting.cancel()
        self._vitals.known_problem = ""
        self._vitals.note_state(self._engine.state)
        self._log.info("service_active")
        duties = (
            self._work,
            self._beat,
            self._vacuum,
            self._peers.send_held,
            self._requests.group.keep,
        )
        loops = [asyncio.create_task(duty()) for duty in duties]
        if background := self._service.background:
            beside = background(
                self._reader, lambda message: self._deliver(BackgroundMessage(message))
            )
            loops.append(asyncio.ensure_future(beside))
        try:
            ended, _ = await asyncio.wait(loops, return_when=asyncio.FIRST_COMPLETED)
            ended.pop().result()
        finally:
            self._requests.close()
            await end(*loops)

    async def _begin(self) -> None:
        await self._load()
        service, state = self._service, self._engine.state
        self._reader = Reader(
            service.name, self._storage, self._bus, self._config, state, service.lookups
        )
        self._requests = Requests(service, self._reader, self._vitals, self._deliver)
        self._vitals.expect(NO_BUS, NO_DATABASE)
        await self._peers.listen()
        await self._process([])
        await self._requests.open()

    async def _report_loading(self) -> None:
        while True:
            await asyncio.sleep(_LOADING_REPORT_SECONDS)
            self._log.warning("service_still_loading")

    async def _load(self) -> None:
        service = self._service
        state = service.new_state(self._config, self._bus.credentials.deployment)
        await self._storage.load(state)
        self._stores = state.stores()
        sampler = self._traces.is_sampled if self._traces else None
        self._engine = Engine(
            service.name, service.peers, service.rules, state, SystemRandom(), sampler
        )

    def _deliver(self, arrival: Arrival) -> None:
        self._waiting.add(arrival)
        self._wake.set()

    async def _work(self) -> None:
        while True:
            if not self._waiting and not self._engine.state.has_background_work(time.time()):
                self._wake.clear()
                await self._wake.wait()
            await self._storage.connection.prove_active()
            check_nats(self._bus)  # before believing who sent what waits
            await self._process(batch := self._waiting.take_batch())
            self._vitals.saw(NO_DATABASE)
            if not self._engine.is_idle:
                self._has_work.set()
            # Even with no pause, since a batch that writes nothing never waits.
            await asyncio.sleep(self._waiting.pause_after(batch))

    async def _process(self, batch: Sequence[Arrival]) -> None:
        """Commit a batch. If it fails, halve it until the message at fault stands alone."""
        try:
            effects = await self._commit(batch)
        except Exception as error:
            if isinstance(error, _OUTAGE) and not isinstance(error, _BAD_DATA):
                raise
            if len(batch) > 1:
                smaller = [batch[: len(batch) // 2], batch[len(batch) // 2 :]]
            elif batch and isinstance(batch[0], PrincipalCommand | PeerMessage | Replayed):
                smaller = [[Poison(batch[0], origin(error))]]
            else:
                raise  # no message is to blame
        else:
            await self._speak(effects)
            return
        await self._load()  # memory may hold half of a change
        self._reader.state = self._engine.state
        for part in smaller:
            await self._process(part)

    async def _commit(self, batch: Sequence[Arrival]) -> Effects:
        state = self._engine.state
        now = time.time()
        if self._service.prefetch:
            await self._service.prefetch(self._storage, state, _contents(batch), now)
        effects = self._engine.run(batch, now)
        newcomers = bool(state.principals.written or state.tokens.dropped)
        await self._storage.save(self._stores)
        state.trim()
        if effects.step.sent:
            effects.step.timed.append(("batch", time.time() - now))
        self._vitals.note_batch(effects.step, state)
        if newcomers and batch:
            self._reader.registry_changed.set()
            await self._requests.retry_unknown_senders()
        return effects

    async def _speak(self, effects: Effects) -> None:
        for parcel in effects.parcels:
            await self._peers.send(parcel, can_wait=parcel.peer in effects.can_wait)
            self._sent_bytes += len(parcel.body)
        if self._sent_bytes > _VACUUM_EVERY_BYTES:
            self._vacuum_due.set()
        for subject, message in effects.replies:
            await self._requests.reply(subject, message.to_json())
        for subject, bodies in effects.step.packed.items():
            for group in grouped(bodies):
                await self._bus.publish(subject, work_pack(group))
        await self._bus.publish_all(effects.step.published)
        for level, event, fields in effects.step.logged:
            getattr(self._log, level)(event, **fields)
        if self._traces:
            self._traces.export(effects.step.spans)

    async def _vacuum(self) -> None:
        """What a service sends is a fair measure of what has passed through its tables."""
        while await self._vacuum_due.wait():
            self._vacuum_due.clear()
            self._sent_bytes = 0
            with suppress(*FAILURES):  # autovacuum will come by
                await self._storage.vacuum(self._stores)

    async def _beat(self) -> None:
        """Send the pulse, and step down when it stops coming back."""

        async def on_tick(_: Msg) -> None:
            self._heard_at = time.monotonic()
            self._vitals.saw(NO_BUS)
            self._deliver(Tick())

        subject = subjects.internal("pulse", uuid.uuid4().hex)
        await self._bus.subscribe(subject, on_tick)
        self._heard_at, report_at = time.monotonic(), 0.0
        while True:
            await self._bus.publish(subject, b"")
            if (seconds := self._engine.plan_next_tick()) > TICK_SECONDS:
                self._has_work.clear()
                with suppress(TimeoutError):
                    async with asyncio.timeout(seconds):
                        await self._has_work.wait()
            else:
                await asyncio.sleep(seconds)
            if time.monotonic() - self._heard_at > SILENCE_SECONDS:
                raise Unavailable("the bus has gone silent")
            if not self._bus.nats.is_connected:
                self._wake.set()  # to keep the lock
            elif self._heard_at >= report_at:
                report_at = self._heard_at + _REPORT_SECONDS
                self._vitals.note_state(self._engine.state)


def _contents(batch: Sequence[Arrival]) -> list[Any]:
    originals = (each.original if isinstance(each, Replayed) else each for each in batch)
    return [
        arrival.request if isinstance(arrival, PrincipalCommand) else arrival.message
        for arrival in originals
        if isinstance(arrival, PrincipalCommand | PeerMessage)
    ]
