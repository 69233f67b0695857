"""A waiting client hears its results in live events, and asks little however many it waits for."""

import asyncio

import pytest
from support.shortcuts import UNCHECKED, agent_of, echo, run_all

from bidproof.client import waiter
from bidproof.protocol import subjects
from bidproof.protocol.views import Ending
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


async def test_the_view_in_an_event_is_the_one_that_the_ledger_gives_when_asked(market):
    await market.add_agents(agent_of(lambda job: job.input))
    views = {}

    async def note(message):
        ending = Ending.from_json(message.data)
        views[ending.task] = ending.view

    await market.client._bus.subscribe(subjects.events_of("admin", "accepted"), note)
    given = {**KINDS, "first": {}, "large": {"input": "x" * 3000}}
    await run_all(
        market.client,
        [{"id": id, "capability": "work", "input": SMALL, **terms} for id, terms in given.items()],
    )
    await until(lambda: len(views) == len(given))

    asked_for = {id: await market.client.get(id) for id in KINDS}
    assert views == {**asked_for, "first": None, "large": None}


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
    monkeypatch.setattr(waiter.Watcher, "_on_event", lose)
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
