import asyncio

import pytest
from support.shortcuts import (
    UNCHECKED,
    Gate,
    agent_of,
    echo,
    elapse,
    event_types,
    events_of,
    raw_agent,
    run_all,
    sql,
)

from bidproof import Conflict
from bidproof_executor.rules import work_of
from bidproof_testing.market import until

ONCE = ["submitted", "awarded", "delivered", "accepted"]


async def test_a_healthy_run_three_times_as_long_as_the_lease_runs_once(market):
    gate = Gate()
    await market.add_agent(agent_of(gate))
    await market.client.submit("work", id="t", verify=UNCHECKED)
    await gate.holds()

    await elapse(3 * market.tuning.lease_seconds)
    gate.open()

    await market.client.wait("t")
    assert await event_types(market, "t") == ONCE
    assert len(gate.started) == len(await sql(market, "SELECT 1 FROM bidproof_ledger.answers")) == 1


async def test_a_paused_agents_late_result_never_displaces_the_current_holders(market):
    gate = Gate()
    async with raw_agent(market) as paused:
        await paused.offer(price=0)
        await market.client.submit("work", "right", id="t", verify=UNCHECKED)
        award = await paused.take()
        await market.add_agent(agent_of(gate), "holder")
        await gate.holds()

        with pytest.raises(Conflict, match="does not hold"):
            await paused.answer(award, "stale")
        gate.open()
        await market.client.wait("t")
        with pytest.raises(Conflict):
            await paused.answer(award, "stale")

        assert {"work": [work_of(award)]} in paused.told("cancel")
    done = await market.client.get("t")
    assert (done.output, done.agent, done.round) == ("right", "holder", 2)
    assert (await events_of(market, "t", "abandoned"))[0].detail["failure_class"] == "timeout"


async def test_results_on_either_side_of_expiry_settle_each_task_once(market):
    tasks = [{"id": f"t{n}", "capability": "work", "verify": UNCHECKED} for n in range(8)]
    async with raw_agent(market) as slow:
        await slow.offer(slots=8, price=0)
        await market.client.submit_many(tasks)
        awards = [await slow.take() for _ in tasks]
        await market.add_agent(echo(price=9), "other")

        async def answer_after(award, delay):
            await elapse(delay)
            try:
                return (await slow.answer(award, "slow")).ok
            except Conflict:
                return False

        around_expiry = [0, *(market.tuning.lease_seconds + n / 8 for n in range(-3, 3)), 4]
        taken = await asyncio.gather(*map(answer_after, awards, around_expiry))

    done = {task.id: task for task in await run_all(market.client, tasks)}
    assert not all(taken)
    for award, in_time in zip(awards, taken, strict=True):
        assert done[award.task].agent == ("raw" if in_time else "other")
        assert (await event_types(market, award.task)).count("accepted") == 1


@pytest.mark.market(lease_seconds=600)
async def test_an_agent_that_restarts_does_not_keep_its_abandoned_lease(market):
    gate = Gate()
    first = await market.add_agent(agent_of(gate), "phoenix")
    await market.client.submit("work", 7, id="t", verify=UNCHECKED)
    await gate.holds()

    await first.kill()
    await market.add_agent(echo(), "phoenix")

    done = await market.client.wait("t", timeout=30)
    assert (done.output, done.round) == (7, 2)
    assert "restarted" in (await events_of(market, "t", "abandoned"))[0].detail["message"]


async def test_of_two_processes_with_one_identity_the_older_is_told_to_go(market):
    async with raw_agent(market) as agent:
        await agent.offer()
        agent.process = "newer"
        await agent.offer()
        agent.process = "raw"

        with pytest.raises(Conflict, match="a newer process"):
            await agent.offer()


async def test_an_award_is_repeated_until_the_agent_shows_that_it_holds_it(market):
    async with raw_agent(market) as agent:
        await agent.keep_offering()
        await market.client.submit("work", id="t", verify=UNCHECKED)

        await until(lambda: len(agent.told("award")) >= 2)

        assert agent.told("award")[0] == agent.told("award")[1]


async def test_heartbeats_do_not_keep_a_run_alive_past_its_timeout(market):
    async with raw_agent(market) as hog:
        await hog.keep_offering()
        await market.client.submit("work", id="t", timeout=0.1, max_rounds=1)
        await hog.take()

        done = await market.client.wait("t", timeout=30)

    assert done.error.message == "raw ran past the timeout of 0.1 s"


@pytest.mark.parametrize("down", ["auctioneer", "nats"])
async def test_an_outage_of_ours_does_not_cost_agents_their_leases(market, down):
    gate = Gate()
    await market.add_agent(agent_of(gate))
    await market.client.submit("work", id="t", verify=UNCHECKED)
    await market.reaches("t", "running")

    await (market.nats.kill() if down == "nats" else market.kill_service(down))
    await elapse(1.5 * market.tuning.lease_seconds)
    if down == "nats":
        await market.nats.start()
    else:
        market.start_service(down)
    await market.client.agents()
    await elapse(1)
    gate.open()

    await market.client.wait("t", timeout=30)
    assert await event_types(market, "t") == ONCE
    assert len(gate.started) == 1


async def test_work_lost_in_a_restart_of_everything_costs_no_round(market):
    gate = Gate()
    agent = await market.add_agent(agent_of(gate), "phoenix")
    await market.client.submit("work", id="t", verify=UNCHECKED, max_rounds=1)
    await gate.holds()
    await market.kill_service("auctioneer")
    await agent.kill()

    market.start_service("auctioneer")
    await market.add_agent(echo(), "phoenix")

    assert (await market.client.wait("t", timeout=30)).status == "accepted"
