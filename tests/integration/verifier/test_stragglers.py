"""Agents that hang, give work back or die lose their place, and hold up nobody."""

import asyncio
import threading

import pytest
from support.shortcuts import UNCHECKED, Gate, agent_of, echo, event_types, run, run_all

from bidproof import Failure, check_receipt
from bidproof_testing import until


def tasks(count, **terms):
    return [{"capability": "work", "input": n, **terms} for n in range(count)]


async def test_an_agent_that_always_gives_work_back_stops_winning_until_it_delivers(market):
    seen, mended = [], threading.Event()

    def shirk(job):
        seen.append(job.input)
        if not mended.is_set():
            raise Failure("busy", retry_after=0)

    await market.add_agent(agent_of(shirk, price=0), "shirker")
    await market.add_agent(echo(price=5), "worker")

    done = await run_all(market.client, tasks(100, verify=UNCHECKED))
    assert {(task.agent, task.round) for task in done} == {("worker", 1)}
    assert len(seen) < 25

    mended.set()

    async def wins():
        return (await run(market, verify=UNCHECKED)).agent == "shirker"

    await until(wins)
    assert [await wins() for _ in range(3)] == [True] * 3


@pytest.mark.parametrize("verify", [{}, {"min_verifiers": 1}])
async def test_an_agent_that_hangs_holds_up_no_task_and_is_soon_left_out(market, verify):
    gate = Gate()
    await market.add_agent(agent_of(gate, price=0), "hung")
    await market.add_agents(echo(), 5)

    async with asyncio.timeout(60):  # its tasks' own timeout is 600 s
        first = await run_all(market.client, tasks(40, verify=verify))
        asked = len(gate.started)
        second = await run_all(market.client, tasks(60, verify=verify))

    assert {(task.status, task.round) for task in (*first, *second)} == {("accepted", 1)}
    assert len(gate.started) - asked < 8, "it has only its trials"
    assert (await market.client.log.audit()).findings == []

    gate.open()

    async def verifies_again():
        return "hung" in (await run(market, verify=verify, agent="agent-2")).verifiers

    await until(verifies_again, timeout=60)


@pytest.mark.parametrize(
    ("limits", "status"),
    [({}, "accepted"), ({"max_runs": 5}, "accepted"), ({"max_runs": 4}, "running")],
)
async def test_a_late_run_is_also_given_to_another_agent_if_the_limits_allow(
    market, limits, status
):
    gate = Gate()
    terms = {"verify": UNCHECKED, "submission": "s"}
    await market.client.submission("s").limit(**limits)
    await market.add_agent(echo(price=2), "quick")
    await run_all(market.client, tasks(3, **terms))
    await market.add_agent(agent_of(gate, price=0), "late")

    await market.client.submit("work", id="t", **terms)
    await gate.holds()
    await run(market, verify=UNCHECKED)  # as late, and not limited

    task = await market.reaches("t", status)
    assert ("doubled" in await event_types(market, "t")) == (status == "accepted")
    if status == "accepted":
        receipt = await market.client.log.receipt("t")
        assert (task.agent, task.cost, receipt.bid.agent) == ("quick", 2, "quick")
        assert check_receipt(receipt, await market.client.log.key()).ok


async def test_a_task_that_kills_its_agent_fails_alone(market):
    """The agent is started again each time, as a supervisor would."""
    killed = asyncio.Event()

    async def handler(job):
        if job.input == "poison":
            await asyncio.sleep(0.02)  # so that others have begun beside it
            killed.set()
            await asyncio.Event().wait()
        await asyncio.sleep(0.1)

    async def supervise():
        for _ in range(30):
            agent = await market.add_agent(agent_of(handler), "fragile")
            await killed.wait()
            await agent.kill()
            killed.clear()

    ann, terms = await market.add_client("ann"), {"verify": UNCHECKED, "max_rounds": 2}
    await market.client.submit("work", "poison", id="guilty", **terms)
    innocent = await ann.submit_many(tasks(6, **terms))
    supervising = asyncio.create_task(supervise())
    try:
        guilty = await market.client.wait("guilty", timeout=60)
        done = [await ann.wait(task.id, timeout=60) for task in innocent]
    finally:
        supervising.cancel()

    assert (guilty.status, guilty.round) == ("failed", 2)
    assert {(task.status, task.round) for task in done} == {("accepted", 1)}
