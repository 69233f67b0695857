import asyncio
import os
import random
import signal
import sys
from collections import Counter
from contextlib import asynccontextmanager

import pytest
from support.shortcuts import UNCHECKED, echo, run, sql

from bidproof import Forbidden, Unauthorized, check_receipt
from bidproof.protocol import subjects
from bidproof.protocol.credentials import Credentials
from bidproof.protocol.limits import MIB
from bidproof.protocol.principals import Principal
from bidproof.runtime.bus.query_group import StandingBy
from bidproof.runtime.config import ServiceFolder
from bidproof.runtime.health.metrics import Vitals
from bidproof.runtime.health.server import _respond
from bidproof.runtime.postgres.registry import Registry
from bidproof.transport.bus import Bus
from bidproof_testing.market import until


@pytest.fixture
def taken(monkeypatch):
    """How many queries each replica has taken, by its vitals."""
    counts = Counter()
    monkeypatch.setattr(Vitals, "note_query", lambda vitals, verb: counts.update([vitals]))
    return counts


async def add_standby(market, taken):
    """Return once the active replica has left the queries to the standbys."""
    standby = market.start_service("ledger")

    async def relieves():
        taken.clear()
        await asyncio.gather(*(market.client.accounts() for _ in range(20)))
        return standby in taken and all(vitals.is_standby for vitals in taken)

    await until(lambda: standby.is_answering)
    await until(relieves)
    return standby


@asynccontextmanager
async def bus_of(market, service):
    folder = ServiceFolder(market.home.of_service(service))
    bus = Bus(market.nats.url, Credentials.read(folder.creds))
    await bus.open(patience=10)
    try:
        yield bus
    finally:
        await bus.close()


async def test_a_standby_does_the_reading_and_a_client_reads_its_own_writes(market, taken):
    standby, client = await add_standby(market, taken), market.client

    for n in range(10):
        await client.submit("work", n, id=f"t{n}", verify=UNCHECKED)
        assert (await client.get(f"t{n}")).input == n
    assert "agent" in await until(lambda: waiting_reason(client))
    assert set(taken) == {standby}
    assert _respond("/readyz", [standby])[2] == b"ok\nledger: stands by, and answers queries\n"

    await market.add_agent(echo())
    await client.wait("t0", timeout=30)
    receipt = await client.log.receipt("t0")
    last = ServiceFolder(market.home.of_service("ledger")).last_checkpoint
    assert last.read_text(encoding="utf-8") == receipt.checkpoint
    assert check_receipt(receipt, await client.log.key()).ok
    assert (await client.log.audit()).findings == []


async def waiting_reason(client):
    return (await client.get("t0")).waiting


async def test_a_standby_knows_at_once_of_a_new_or_revoked_principal_or_token(market, taken):
    await add_standby(market, taken)
    async with bus_of(market, "gateway") as gateway:

        async def who_bears(token):
            return (await gateway.bearing(token).request("whoami", b"", Principal, patience=1)).name

        ann = await market.add_client("ann")
        first, second = [await ann.tokens.issue() for _ in range(2)]
        assert await who_bears(first) == "ann"
        await market.client.tokens.revoke(first)
        with pytest.raises(Unauthorized):
            await who_bears(first)
        await market.client.revoke("ann")
        with pytest.raises(Forbidden, match="revoked"):
            await who_bears(second)
    assert all(vitals.is_standby for vitals in taken)


async def test_one_principals_many_queries_hold_up_no_other_on_a_standby(
    market, taken, monkeypatch
):
    await add_standby(market, taken)
    ann = await market.add_client("ann")
    look_up, waiting, released = Registry.look_up, [], asyncio.Event()

    async def slow_for_ann(registry, name, *rest):
        if name == "ann":
            waiting.append(name)
            await released.wait()
        return await look_up(registry, name, *rest)

    monkeypatch.setattr(Registry, "look_up", slow_for_ann)
    many = asyncio.gather(*(ann.accounts() for _ in range(100)))
    try:
        await until(lambda: waiting)
        async with asyncio.timeout(5):
            await market.client.accounts()
        assert len(waiting) <= 64
    finally:
        released.set()
        await many


async def test_files_move_in_pieces_through_several_standbys(market, taken, tmp_path, monkeypatch):
    monkeypatch.setattr("bidproof.transport.window._LARGEST_BYTES", 128 * 1024)
    standbys = [await add_standby(market, taken) for _ in range(3)]
    (tmp_path / "sent").write_bytes(content := random.Random(1).randbytes(3 * MIB))
    await market.add_agent(echo())
    task = await run(market, files={"f": tmp_path / "sent"}, verify=UNCHECKED)
    taken.clear()

    await market.client.download(task.id, task.files["f"], tmp_path / "got")

    assert (tmp_path / "got").read_bytes() == content
    assert sum(taken[standby] for standby in standbys) == taken.total() == 3  # none was repeated


async def test_no_other_service_can_pass_a_standby_a_request(market, taken):
    async with bus_of(market, "verifier") as verifier:
        reports = await verifier.nats.subscribe(subjects.internal("standing_by", "ledger"))
        await add_standby(market, taken)
        member = StandingBy.from_json((await reports.next_msg()).data).id
        taken.clear()

        passed = subjects.internal("passed", "ledger", member, "0", "admin", "whoami")
        await verifier.publish(passed, b"", reply="_INBOX_admin.1")
        await verifier.nats.flush()
        await market.client.accounts()

    assert taken.total() == 1


@pytest.mark.parametrize("differs", ["release", "schema"])
async def test_a_standby_of_another_version_answers_nothing(market, taken, monkeypatch, differs):
    if differs == "release":
        monkeypatch.setattr("bidproof.runtime.standby.release", lambda: "99")
    else:
        await sql(market, "DELETE FROM bidproof_ledger.migrations WHERE number > 20")
    standby = market.start_service("ledger")

    async def ailments():
        return (await market.client.operations.diagnose())[0].ailments

    (ailment,) = await until(ailments)
    await market.client.accounts()
    assert ailment.problem.startswith("a standby answers no queries") and differs in ailment.problem
    assert standby not in taken and not standby.is_answering and not standby.problems()


async def test_a_standby_that_takes_over_leaves_the_queries_to_the_next(market, taken):
    standbys = [await add_standby(market, taken) for _ in range(2)]

    await market.kill_service("ledger")

    await market.client.submit("work", 7, id="t")
    assert (await market.client.get("t")).input == 7
    await until(
        lambda: {(s.is_standby, s.is_answering) for s in standbys} == {(True,) * 2, (False,) * 2}
    )


@pytest.mark.parametrize(("fault", "others"), [(signal.SIGKILL, 0), (signal.SIGSTOP, 1)])
async def test_a_dead_or_frozen_standby_is_given_no_more_requests(market, taken, fault, others):
    for _ in range(others):
        await add_standby(market, taken)
    settings = market.environment | {"BIDPROOF_DATABASE_URL": market.database_url}
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-m", "bidproof_cli", "serve", "ledger", env=os.environ | settings
    )

    async def answered_here():
        taken.clear()
        await asyncio.gather(*(market.client.accounts() for _ in range(20)))
        return taken.total()

    async def shares():
        return await answered_here() < 20

    try:
        await until(shares)
        process.send_signal(fault)

        async with asyncio.timeout(20):
            assert await answered_here() == 20
        async with asyncio.timeout(2.5):  # less than a client waits before it repeats a request
            assert await answered_here() == 20
        assert {vitals.is_standby for vitals in taken} == {bool(others)}
    finally:
        if process.returncode is None:
            process.kill()
        await process.wait()
