"""A waiting client is told its results, and asks little however many it waits for."""

import asyncio

import pytest
from support.gateway import bearing, gateway
from support.shortcuts import UNCHECKED, Gate, agent_of, echo, run_all

from bidproof.client import waiter
from bidproof.protocol import subjects
from bidproof.protocol.credentials import Credentials
from bidproof.protocol.views import ToldResults
from bidproof.transport.bus import Bus
from bidproof_testing.conditions import until

SMALL = {"a": 1.5, "b": ["ü\n\0", 10**30, None]}
KINDS = {
    "plain": {},
    "unchecked": {"verify": UNCHECKED, "submission": "s", "objective": "why"},
    "known": {"expected": SMALL},
    "partly compared": {"verify": {"compare": {"only": ["/a"]}}},
    "confident": {"verify": {"confidence": 0.6}},
    "last": {"needs": ["first"], "parent": "first"},
}


@pytest.fixture
def asked(market, monkeypatch):
    """The ids in each request of the client's waiter, which polls quickly."""
    monkeypatch.setattr(waiter, "POLL_SECONDS", 0.05)
    requests, watcher = [], market.client._watcher
    get = watcher._get

    async def noting(request):
        requests.append(request.ids)
        return await get(request)

    monkeypatch.setattr(watcher, "_get", noting)
    return requests


def tasks(count, capability):
    return [{"id": f"{capability}{n}", "capability": capability} for n in range(count)]


async def test_a_view_that_is_told_is_the_one_that_the_ledger_gives_when_asked(market):
    await market.add_agents(agent_of(lambda job: job.input))
    views = {}

    async def note(message):
        views.update((told.view.id, told.view) for told in ToldResults.from_json(message.data).work)

    await market.client._bus.subscribe(subjects.told_to("admin", "results"), note)
    given = {**KINDS, "first": {}, "large": {"input": "x" * 3000}}
    await run_all(
        market.client,
        [{"id": id, "capability": "work", "input": SMALL, **terms} for id, terms in given.items()],
    )
    await until(lambda: views.keys() >= KINDS.keys())

    assert views == {id: await market.client.get(id) for id in KINDS}


async def test_the_gateway_hears_no_result_and_a_token_revoked_during_a_wait_gets_none(market):
    bus = Bus(market.nats.url, Credentials.read(market.home.of_service("gateway") / "nats.creds"))
    heard, gate = [], Gate()

    async def note(message):
        heard.append(message.data)

    await bus.open(patience=10)
    await bus.subscribe(subjects.events_of("*", ">"), note)
    await market.add_agent(agent_of(gate))
    await market.client.submit("work", "private", id="t", verify=UNCHECKED)
    token = await market.client.tokens.issue()
    async with gateway(market) as http:
        wait = http.get("/api/tasks/t", params={"wait": 20}, headers=bearing(token))
        waiting = asyncio.ensure_future(wait)
        await gate.holds()
        await http.get("/api/tasks/t", headers=bearing(token))
        await market.client.tokens.revoke(token)

        gate.open()

        assert (await waiting).status_code == 401
    await until(lambda: any(b'"accepted"' in event for event in heard))
    await bus.close()
    assert not [event for event in heard if b"private" in event]


async def test_a_poll_asks_about_few_of_many_tasks_and_comes_round_to_each(market, asked):
    ids = [task.id for task in await market.client.submit_many(tasks(400, "nobody"))]
    waits = asyncio.gather(*map(market.client.wait, ids))
    await until(lambda: sum(map(len, asked)) > len(ids))
    del asked[:]

    await until(lambda: {id for request in asked for id in request} == set(ids))

    assert max(map(len, asked)) == 100
    waits.cancel()
    await asyncio.wait([waits])


async def test_an_ending_that_was_lost_is_noticed_without_waiting_for_its_turn(
    market, asked, monkeypatch
):
    async def lose(watcher, message):
        pass

    monkeypatch.setattr(waiter, "_POLLED", 1)
    monkeypatch.setattr(waiter.Watcher, "_on_results", lose)
    stuck = [task.id for task in await market.client.submit_many(tasks(900, "nobody"))]
    await market.client.submit("work", 7, id="last", verify=UNCHECKED)
    others = asyncio.gather(*map(market.client.wait, stuck))
    last = asyncio.ensure_future(market.client.wait("last"))
    await until(lambda: any("last" in request for request in asked))

    await market.add_agent(echo())

    assert (await last).output == 7
    assert len(asked) < len(stuck) / 2
    others.cancel()
    await asyncio.wait([others])
