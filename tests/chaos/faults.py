"""What can go wrong. Each fault lasts for its `async with`, and is repaired on the way out."""

import asyncio
import os
import shutil
import signal
from contextlib import asynccontextmanager

import nats.errors

from bidproof.protocol.credentials import Credentials
from bidproof.runtime.config import ServiceFolder
from bidproof.transport.bus import Bus

_YEAR_SECONDS = 365 * 24 * 3600


class Missed(Exception):
    """The fault could not be caused, so it does not count."""


@asynccontextmanager
async def killed(rig, *names):
    await asyncio.gather(*(rig.processes[name].kill() for name in names))
    yield
    await asyncio.gather(*(rig.processes[name].start() for name in names))


@asynccontextmanager
async def stopped(rig, name):
    os.kill(rig.processes[name].pid, signal.SIGSTOP)
    yield
    os.kill(rig.processes[name].pid, signal.SIGCONT)


@asynccontextmanager
async def store_wiped(rig, *nodes):
    async with killed(rig, *nodes):
        for node in nodes:
            shutil.rmtree(rig.folder / node / "nats" / "jetstream")
        yield


@asynccontextmanager
async def consumer_deleted(rig, service):
    bus = Bus(rig.nats_url, Credentials.read(ServiceFolder(rig.home.of_service(service)).creds))
    await bus.open(patience=10)
    try:
        await bus.nats.jetstream(timeout=0.5).delete_consumer(
            f"BIDPROOF_{service.upper()}", service
        )
    except nats.errors.Error:
        raise Missed from None  # JetStream is still recovering from an earlier fault
    finally:
        await bus.close()
    yield


def bus_frozen(rig, name, *, for_good=False):
    return _frozen(rig.to_bus[name], for_good)


def database_frozen(rig, name, *, for_good=False):
    return _frozen([rig.to_database[name]], for_good)


@asynccontextmanager
async def _frozen(proxies, for_good):
    for proxy in proxies:
        proxy.freeze(for_good=for_good)
    yield
    for proxy in proxies:
        proxy.thaw()


@asynccontextmanager
async def clock_wrong(rig, agent, *, years):
    rig.clock_of(agent).write_text(str(years * _YEAR_SECONDS))
    yield
    rig.clock_of(agent).write_text("0")
