"""Outages of Postgres and NATS end without anyone's help, and lose nothing."""

import asyncio
import json
import os
import signal
from collections import Counter
from contextlib import asynccontextmanager, closing, suppress
from urllib.parse import urlsplit

import httpx2 as httpx
from chaos.proxy import Proxy
from nats.aio.client import DEFAULT_MAX_RECONNECT_ATTEMPTS
from support.shortcuts import Gate, agent_of, echo, event_types, run, run_all

from bidproof import Unavailable
from bidproof.protocol.credentials import Credentials
from bidproof.protocol.replies import Done
from bidproof.runtime.bus.peers import Peers
from bidproof.runtime.config import ServiceFolder
from bidproof.transport.bus import Bus
from bidproof_deploy.deployment import LOOPBACK
from bidproof_local.command import Command
from bidproof_local.ports import free_port
from bidproof_testing.market import until

TASKS = [{"id": f"t{n}", "capability": "work", "input": n} for n in range(20)]


async def assert_all_settle_once(market):
    assert [task.output for task in await run_all(market.client, TASKS)] == list(range(20))
    for task in TASKS:
        assert (await event_types(market, task["id"])).count("accepted") == 1


@asynccontextmanager
async def service_behind_proxy(market, name):
    """Replace a service by a process. Yield it, its way to Postgres, and a reader of /readyz."""
    await market.kill_service(name)
    port, health = urlsplit(market.database_url).port, f"{LOOPBACK}:{free_port()}"
    async with Proxy(port) as proxy, httpx.AsyncClient(trust_env=False) as http:

        async def readiness():
            with suppress(httpx.TransportError):
                return (await http.get(f"http://{health}/readyz")).text
            return ""

        settings = market.environment | {
            "BIDPROOF_DATABASE_URL": market.database_url.replace(f":{port}/", f":{proxy.port}/"),
            "BIDPROOF_HEALTH_ADDRESS": health,
        }
        process = Command(name, market.home.path / f"{name}.log", ["serve", name], settings)
        await process.start()
        try:
            yield process, proxy, readiness
        finally:
            await process.kill()


async def says(readiness, words):
    async def said():
        await asyncio.sleep(0.1)
        return words in await readiness()

    await until(said)


async def test_frozen_database_connections_show_in_readiness_and_are_replaced(market):
    await market.add_agents(echo())
    async with service_behind_proxy(market, "ledger") as (ledger, proxy, readiness):
        await run(market, "before")
        await says(readiness, "ok")

        proxy.freeze(for_good=True)
        submitting = asyncio.create_task(market.client.submit_many(TASKS))
        await says(readiness, "Postgres does not answer")
        proxy.thaw()  # for new connections only, so the old ones have to time out

        await submitting
        await assert_all_settle_once(market)
        await says(readiness, "ok")
        assert "TimeoutError" in ledger.log.read_text()


async def test_sigterm_ends_a_service_whose_database_is_frozen(market):
    await market.add_agents(echo())
    async with service_behind_proxy(market, "ledger") as (ledger, proxy, _):
        await run(market, "before")
        proxy.freeze()
        submitting = asyncio.create_task(market.client.submit_many(TASKS))
        await until(lambda: proxy.holding)

        os.kill(ledger.pid, signal.SIGTERM)

        await until(lambda: not ledger.running)
        assert "Traceback" not in ledger.log.read_text()
    market.start_service("ledger")
    await submitting
    await assert_all_settle_once(market)


async def test_a_result_that_is_ready_while_nats_is_long_away_settles_once(market):
    gate = Gate()
    await market.add_agents(agent_of(gate))
    await market.client.submit("work", "held", id="held")
    await gate.holds()

    await market.nats.kill()
    gate.open()
    await hang_up_until_default_retries_are_spent(market.nats.port, "agent-1", "admin")
    await market.nats.start()

    done = await market.client.wait("held", timeout=60)
    assert (done.status, done.output, done.round) == ("accepted", "held", 1)
    assert (await event_types(market, "held")).count("accepted") == 1
    assert len(gate.started) == 3


async def hang_up_until_default_retries_are_spent(port, *names):
    """Stand in for the server, to count each client's attempts to come back."""
    attempts = Counter()

    async def hang_up(reader, writer):
        with suppress(OSError, ValueError), closing(writer):
            writer.write(b'INFO {"nonce": "n", "auth_required": true}\r\n')
            attempts[json.loads((await reader.readline()).removeprefix(b"CONNECT"))["name"]] += 1
            writer.write(b"-ERR 'away'\r\n")

    async with await asyncio.start_server(hang_up, LOOPBACK, port):
        await until(lambda: min(attempts[n] for n in names) > DEFAULT_MAX_RECONNECT_ATTEMPTS, 90)


async def opened_bus(market):
    creds = ServiceFolder(market.home.of_service("ledger")).creds
    bus = Bus(market.nats.url, Credentials.read(creds))
    await bus.open(patience=10)
    return bus


async def test_closing_a_bus_as_it_begins_to_reconnect_cancels_nobody(market):
    """A service that lost NATS and Postgres in the same instant would exit without a word."""
    bus = await opened_bus(market)
    transport = bus.nats._transport
    closed = asyncio.Future()  # as in asyncio, where all who wait for the close share one
    transport.wait_closed = lambda: closed
    await bus.nats._process_op_err(ConnectionResetError())

    closing_bus = asyncio.create_task(bus.close())
    await asyncio.wait([closing_bus])

    assert closed.cancelled()
    assert not closing_bus.cancelled()


async def test_a_bus_reconnects_though_a_socket_closes_in_the_middle_of_the_handshake(market):
    bus = await opened_bus(market)

    def closed_once():
        del bus.nats._connect_command
        raise RuntimeError("the handler is closed")  # as uvloop has it

    bus.nats._connect_command = closed_once
    await bus.nats._process_op_err(ConnectionResetError())

    await until(lambda: bus.nats.is_connected)
    assert "_connect_command" not in vars(bus.nats)
    await bus.close()


async def test_requests_that_fail_at_once_do_not_lengthen_the_wait_for_a_lost_one(market):
    bus, timeouts = Bus(market.nats.url, Credentials.read(market.home.admin_creds)), []

    async def answered_at_the_fifth_time(subject, body, reply, timeout, headers):
        timeouts.append(timeout)
        if len(timeouts) < 5:
            raise Unavailable("no service answered")

    bus._ask_paced = answered_at_the_fifth_time
    await bus.request("get", b"{}", Done, patience=600)

    assert timeouts == [3] * 5


async def test_a_parcel_that_the_bus_loses_is_sent_again(market, monkeypatch):
    send, sent = Peers.send, Counter()

    async def losing_each_first_copy(peers, parcel, *, can_wait):
        sent[peers, parcel.key] += 1
        if sent[peers, parcel.key] > 1:
            await send(peers, parcel, can_wait=can_wait)

    await market.add_agents(echo())
    monkeypatch.setattr(Peers, "send", losing_each_first_copy)

    assert (await run(market, "kept")).output == "kept"
