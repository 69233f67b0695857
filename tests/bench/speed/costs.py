"""What each part of a running market has used: processor time, memory and disk."""

import os
from collections import Counter
from contextlib import suppress

import psutil

from bidproof.runtime.config import SERVICES
from bidproof_testing.conditions import until
from bidproof_testing.databases import connected

_BACKENDS = "SELECT pid, application_name FROM pg_stat_activity"
_PARCELS = "SELECT count(*) FROM bidproof_{}.outbox"
_SIZES = """
SELECT substr(schemaname, 10) || ': ' || relname, pg_total_relation_size(relid)
FROM pg_stat_user_tables
"""


def parts_of(market):
    """Each process of a market, with the name of its part."""
    dev = psutil.Process(market.dev.pid)
    yield "dev", dev
    for child in dev.children():
        if "bidproof_local.forks.server" in child.cmdline():
            yield from _forks_of(child)
        else:
            yield _part_of(child), child


def _forks_of(server):
    yield "dev", server
    for fork in server.children():
        if fork.name() == "services.forks":
            yield from _forks_of(fork)
        else:
            yield fork.name() if fork.name() in (*SERVICES, "gateway") else "agents", fork


def _part_of(process):
    words = process.cmdline()
    return "agents" if "agent" in words else words[-1] if "serve" in words else "NATS"


async def cpu_seconds(market, postgres):
    """By part. What Postgres does for a service is counted apart, as in `Postgres: ledger`."""
    async with connected(postgres.url) as server:
        served = dict(await server.fetch(_BACKENDS))
    postmaster = psutil.Process(postgres.pid)
    times = postmaster.cpu_times()
    used = Counter({"Postgres": sum(times[:4]), "client": sum(os.times()[:4])})
    backends = [(_backend(served.get(each.pid, "")), each) for each in postmaster.children()]
    for part, process in (*parts_of(market), *backends):
        with suppress(psutil.NoSuchProcess):
            used[part] += sum(process.cpu_times()[:2])
    return used


def resident_bytes(market):
    parts = parts_of(market)
    return {part: process.memory_info().rss for part, process in parts if part in SERVICES}


async def stored_bytes(market):
    """By service and table, with indexes, once the rows that came and went have been cleared."""

    async def all_is_confirmed():
        return not any([await database.fetchval(_PARCELS.format(name)) for name in SERVICES])

    async with connected(market.database_url) as database:
        await until(all_is_confirmed)
        await database.execute("VACUUM FULL")
        return Counter(dict(await database.fetch(_SIZES)))


def _backend(application):
    return f"Postgres: {application.removeprefix('bidproof_')}" if application else "Postgres"
