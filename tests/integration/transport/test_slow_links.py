"""Agents and requesters on links that take longer over a message than any timeout allows."""

import asyncio
import json
import random
from contextlib import asynccontextmanager

import pytest
from support.shortcuts import UNCHECKED, agent_of, raw_agent, run, run_all, saying
from support.thin_link import ThinLink

import bidproof_executor
from bidproof import Client, Invalid, TooLarge, Unavailable
from bidproof.common.asyncio_tasks import end
from bidproof.protocol import subjects
from bidproof.protocol.base import Message
from bidproof.protocol.credentials import Credentials
from bidproof.transport.bus import Bus
from bidproof_testing.market import until

KB = 1000
FAST = 100_000 * KB


@asynccontextmanager
async def far_agent(market, agent, **speeds):
    creds = await market.enroll("far", capabilities={"work": 1.0})

    async def online():
        return any(a.online and a.principal.name == "far" for a in await market.client.agents())

    async with ThinLink(market.nats.port, **speeds) as link:
        serving = asyncio.create_task(bidproof_executor.serve(agent, link.url, creds))
        try:
            await until(online)
            yield link
        finally:
            await end(serving)


@asynccontextmanager
async def far_client(market, patience, **speeds):
    async with (
        ThinLink(market.nats.port, **speeds) as link,
        Client.connect(link.url, market.home.admin_creds, patience=patience) as client,
    ):
        yield client, link


@pytest.mark.market(heartbeat_seconds=1, lease_seconds=4)
async def test_results_verdicts_and_files_cross_a_thin_link_once_and_cost_no_lease(market):
    runs = []

    def bulky(job):
        runs.append((job.agent, job.id))
        (job.out / "f").write_bytes(random.Random(job.id).randbytes(150 * KB))
        return job.input * 5

    await market.add_agents(agent_of(bulky), 2)
    async with far_agent(market, agent_of(bulky), up=500 * KB, down=500 * KB) as link:
        tasks = [
            {"capability": "work", "id": agent, "input": "x" * 200 * KB, "agent": agent}
            for agent in ("far", "agent-1")
        ]
        done = await run_all(market.client, tasks)

    assert [(task.basis, task.round) for task in done] == [("consensus", 1)] * 2
    assert len(runs) == len(set(runs)) == 6
    assert link.connections == 1
    assert link.up.carried < 1.1 * 2 * (1000 + 200) * KB
    assert link.down.carried < 1.2 * 2 * 200 * KB


async def test_a_requester_sends_and_reads_for_longer_than_its_patience(market):
    text = "x" * 1750 * KB
    await market.client.submit("work", text, id="near")

    async with far_client(market, 3, up=500 * KB, down=500 * KB) as (client, link):
        _, read = await asyncio.gather(client.submit("work", text, id="far"), client.get("near"))

    assert read.input == (await market.client.get("far")).input == text
    assert link.connections == 1
    assert max(link.up.carried, link.down.carried) < 1.1 * len(text)


@pytest.mark.parametrize("way", ["up", "down"])
async def test_a_message_whose_connection_breaks_halfway_arrives_whole(market, way):
    text = "".join(map(str, range(100_000)))
    await market.client.submit("work", text, id="down")

    async with far_client(market, 30, up=1000 * KB, down=1000 * KB) as (client, link):
        both = asyncio.gather(client.submit("work", text, id=way), client.get("down"))
        await until(lambda: getattr(link, way).carried > 100 * KB)
        link.up.bytes_per_second = link.down.bytes_per_second = FAST
        await link.cut()
        _, read = await both

    assert read.input == (await market.client.get(way)).input == text


async def test_a_quick_handler_with_bulky_outputs_offers_no_queue(market):
    """It would win an hour's worth of uploads, and lose their leases."""
    ledger = Bus(market.nats.url, Credentials.read(market.home.of_service("ledger") / "nats.creds"))
    await ledger.open(patience=10)
    await market.add_agent(saying("x" * 500 * KB), "quick")
    await run(market, verify=UNCHECKED)

    offers = await ledger.nats.subscribe(subjects.said_by("quick", "offer"))
    offer = json.loads((await offers.next_msg(10)).data)
    await ledger.close()

    assert offer["capabilities"]["work"]["queue"] == 0


async def test_a_kept_reply_is_read_in_pieces_and_by_its_own_principal_alone(market):
    await market.client.submit("work", "secret" * 100, id="t")

    async def read(reader, start, end):
        wanted = {"Bidproof-Read": f"{inbox} {start} {end}"}
        subject = subjects.said_by(reader.name, "get")
        return (await reader.bus.nats.request(subject, b"", 10, headers=wanted)).data

    async with (
        raw_agent(market, "boss", role="admin", capabilities={}) as boss,
        raw_agent(market, "spy") as spy,
    ):
        replies = await boss.bus.nats.subscribe(inbox := "_INBOX_boss.first-max-100")
        await boss.bus.publish(subjects.said_by("boss", "get"), b'{"ids":["admin/t"]}', reply=inbox)
        size = int((await replies.next_msg(10)).headers["Bidproof-Kept"])

        assert await read(spy, 0, size) == b""
        whole = await read(boss, 0, 100) + await read(boss, 100, size)

    assert json.loads(whole)["tasks"]["admin/t"]["input"] == "secret" * 100


async def test_a_piece_that_fits_no_request_is_refused(market):
    refusals = {"0/1": Invalid, "one/two": Invalid, "0/999999999": TooLarge, "5/100": Unavailable}
    async with raw_agent(market) as agent:
        for place, refusal in refusals.items():
            with pytest.raises(refusal, match="iece"):
                subject = subjects.said_by("raw", "notices")
                await agent.bus.ask(subject, b"{}", Message, 10, {"Bidproof-Piece": place})
