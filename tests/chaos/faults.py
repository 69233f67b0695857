"""What can go wrong. Each fault lasts for its `async with`, and is repaired on the way out."""

import asyncio
import os
import signal
from contextlib import asynccontextmanager

_YEAR_SECONDS = 365 * 24 * 3600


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
