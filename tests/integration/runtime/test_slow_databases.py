"""A load or a commit may take any time, and a frozen connection is still given up."""

import asyncio
import time
import tracemalloc
from dataclasses import dataclass
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from chaos.proxy import Proxy
from structlog.testing import capture_logs
from support.postgres import at
from support.shortcuts import echo, run

from bidproof import SetupError
from bidproof.runtime.config import SERVICES, Tuning
from bidproof.runtime.core.state import State
from bidproof.runtime.core.tables import Table
from bidproof.runtime.postgres.storage import Storage
from bidproof_auctioneer.state import AuctioneerState
from bidproof_ledger.sql.reads import SQL
from bidproof_local import market as local_market
from bidproof_testing.databases import connected, execute, scratch_database
from bidproof_testing.market import until

# Longer than the silence after which a connection is given up.
LONG_SECONDS = 9


@dataclass
class Note:
    number: int
    words: list[str]


@pytest.fixture
async def url(bidproof_postgres):
    async with scratch_database(bidproof_postgres) as url:
        await execute(url, "CREATE TABLE bidproof_decisions.notes (number int UNIQUE, words json)")
        yield url


def active(url):
    return Storage.take_over(url, "decisions", "bidproof_decisions", lambda: None)


async def loaded(storage):
    state = State(Tuning(), "deployment")
    state.notes = Table("notes", Note, "number")
    await storage.load(state)
    return state


async def commit_slowly(url):
    await execute(
        url,
        f"""CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN PERFORM pg_sleep({LONG_SECONDS}); RETURN NULL; END';
        CREATE TRIGGER slow AFTER INSERT ON bidproof_decisions.notes EXECUTE FUNCTION dawdle()""",
    )
    async with active(f"{url}?statement_timeout=5s") as storage:
        state = await loaded(storage)
        state.notes.put(Note(1, []))
        await storage.save(state.stores())
        assert list((await loaded(storage)).notes) == [1]


async def withhold_a_table(market):
    async with connected(market.database_url) as blocker:
        await blocker.execute("BEGIN; LOCK bidproof_verifier.cases")
        market.start_service("verifier")
        await blocker.execute(f"SELECT pg_sleep({LONG_SECONDS + 1})")


async def test_no_long_load_prefetch_or_commit_is_cut_off(market, url, monkeypatch):
    """Side by side, since each must outlast the real limit."""
    restore = AuctioneerState.restore
    monkeypatch.setattr(
        AuctioneerState, "restore", lambda self: (time.sleep(LONG_SECONDS), restore(self))
    )
    slowly_none = f"SELECT 0 FROM pg_sleep({LONG_SECONDS}) WHERE random() < 0"
    monkeypatch.setitem(SQL, "numbers_in_market", slowly_none)
    for name in SERVICES:
        await market.kill_service(name)

    with capture_logs() as logs:
        starting = [market.start_service(name) for name in ("ledger", "auctioneer")]
        slow_work = asyncio.gather(withhold_a_table(market), commit_slowly(url))
        await until(lambda: all(v.problems() == ["it is loading its tables"] for v in starting))
        await slow_work
        await market.add_agents(echo())
        assert (await run(market)).status == "accepted"

    assert [line for line in logs if line["event"] == "service_interrupted"] == []


async def test_a_connection_that_freezes_during_a_long_statement_is_given_up(url, monkeypatch):
    async with Proxy(urlsplit(url).port) as proxy, active(at(url, proxy.port)) as storage:
        monkeypatch.setattr("bidproof.runtime.postgres.writer.SILENCE_SECONDS", 1)
        monkeypatch.setattr("bidproof.runtime.postgres.writer.PING_SECONDS", 0.2)
        proxy.freeze(for_good=True)
        proxy.thaw()  # so Postgres answers any other connection
        asking = asyncio.create_task(storage.connection.fetch("SELECT pg_sleep(60)"))

        await until(asking.done)

        assert isinstance(asking.exception(), TimeoutError)


@pytest.mark.parametrize(("rows", "letters"), [(20_000, 500), (300, 100_000)])
async def test_a_table_is_loaded_whole_in_order_and_not_held_twice(url, rows, letters):
    await execute(
        url,
        f"""INSERT INTO bidproof_decisions.notes
        SELECT n, json_build_array(repeat('x', {letters})) FROM generate_series({rows}, 1, -1) n""",
    )
    async with active(url) as storage:
        tracemalloc.start()
        try:
            state = await loaded(storage)
            kept, peak = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()

    assert list(state.notes) == list(range(1, rows + 1))
    assert peak < 1.4 * kept


async def test_dev_waits_for_a_service_for_as_long_as_it_says_that_it_is_loading(monkeypatch):
    monkeypatch.setattr(local_market, "_READY_SECONDS", 0.01)
    logs = [b"service_still_loading\n" * count for count in (1, 2, 3, 3)]
    service = SimpleNamespace(said=lambda: logs.pop(0), failure=SetupError)

    with pytest.raises(SetupError, match="was not ready"):
        await local_market._in_time(service, asyncio.Event().wait())

    assert logs == []
