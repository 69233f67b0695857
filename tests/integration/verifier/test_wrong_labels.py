"""Known answers are a requester's own word, and are sometimes wrong."""

import pytest
from support.shortcuts import echo, run_all

from bidproof_verifier.trust import Trust


@pytest.fixture(autouse=True)
def no_random_audits(monkeypatch):
    monkeypatch.setattr(Trust, "wants_audit", lambda *_: False)


def tasks(name, count, expected=lambda n: None):
    terms = {"capability": "work", "verify": {"confidence": 0.99}, "submission": name}
    return [{"input": f"{name} {n}", "expected": expected(n), **terms} for n in range(count)]


async def earn_trust(client, name):
    for _ in range(10):
        done = await run_all(client, tasks(name, 40))
        if {task.basis for task in done} == {"reputation"}:
            return await client.submission(name).get()
    pytest.fail("the agents never earned trust")


async def test_false_known_answers_weigh_only_on_the_requester_that_gave_them(market):
    await market.add_agents(echo(), 4)
    ann, eve = await market.add_client("ann"), await market.add_client("eve")
    finished = await earn_trust(ann, "first")

    poisoned = await run_all(eve, tasks("poison", 8, expected=lambda n: "false"))
    later = await run_all(ann, tasks("second", 20))

    assert {(task.basis, task.cost) for task in poisoned} == {("known", 0)}
    assert {(task.basis, task.cost) for task in later} == {("reputation", 1)}
    assert await ann.submission("first").get() == finished
    assert not any(agent.capabilities["work"].throttled for agent in await ann.agents())


async def test_one_typo_among_thirty_known_answers_costs_only_its_own_task(market):
    await market.add_agents(echo(), 4)
    finished = await earn_trust(market.client, "first")

    def label(n):
        return "typo" if n == 3 else f"known {n}"

    known = await run_all(market.client, tasks("known", 30, expected=label))
    later = await run_all(market.client, tasks("second", 20))

    assert [n for n, task in enumerate(known) if task.basis == "known"] == [3]
    assert {(task.basis, task.cost) for task in later} == {("reputation", 1)}
    assert await market.client.submission("first").get() == finished
