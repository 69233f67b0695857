from collections import Counter

import pytest
from support.shortcuts import (
    UNCHECKED,
    Gate,
    agent_of,
    echo,
    events_of,
    raw_agent,
    run,
    run_all,
    waiting_reason,
)

from bidproof import Conflict, Failure, SealedBid
from bidproof_auctioneer.rules.exposure import FIRST_CAP
from bidproof_testing import crashing, lying, until


def tasks(count, prefix="t", **terms):
    common = {"capability": "work", "verify": UNCHECKED, **terms}
    return [{"id": f"{prefix}{n}", "input": n, **common} for n in range(count)]


def bidding(price_of, runs=None, **terms):
    agent = echo(runs, **terms)
    agent.bidder("work")(price_of)
    return agent


async def test_the_lowest_expected_cost_wins_and_the_bids_are_kept(market):
    await market.add_agent(echo(price=2), "cheap-but-weak", score=0.3)
    await market.add_agent(echo(price=3, seconds=60), "cheap-but-slow")
    await market.add_agent(echo(price=4), "sound")

    done = await run(market, verify=UNCHECKED)

    (awarded,) = await events_of(market, done.id, "awarded")
    costs = {bid["agent"]: bid["expected_cost"] for bid in awarded.detail["bids"]}
    assert costs == {"sound": 5, "cheap-but-weak": 10, "cheap-but-slow": 10}
    assert done.agent == "sound"


async def test_equal_bids_share_the_load(market):
    await market.add_agents(echo())

    winners = [(await run(market, n)).agent for n in range(9)]

    assert sorted(Counter(winners).values()) == [3, 3, 3]


@pytest.mark.parametrize(
    ("terms", "reason"),
    [
        ({"min_score": 0.9}, "has the min_score of 0.9"),
        ({"agent": "second"}, "is named second"),
        ({"pool": "eu"}, "is in the pool eu"),
        ({"max_price": 1}, "asks 2, and max_price is 1"),
        ({"capability": "other"}, "no agent that offers other is online"),
    ],
)
async def test_a_task_waits_and_says_why_until_an_agent_that_may_win_joins(market, terms, reason):
    await market.add_agent(echo(price=2), "first", score=0.8)
    await market.client.submit_many(tasks(1, **terms))
    await waiting_reason(market, "t0", reason)

    capability = terms.get("capability", "work")
    await market.add_agent(echo(capability=capability), "second", pools=["eu"])

    assert (await market.client.wait("t0", timeout=30)).agent == "second"


async def test_agents_outside_a_pool_hear_nothing_of_its_tasks(market):
    for name in ("a", "b", "c"):
        await market.add_agent(echo(), name, pools=["eu"])
    async with raw_agent(market) as outsider:
        await outsider.keep_offering(ask=True, price=0)

        done = await run_all(market.client, tasks(10, pool="eu", verify={}))

        assert {task.status for task in done} == {"accepted"}
        assert outsider.heard == []


async def test_sealed_bids_compete_with_standing_offers_and_may_pass(market):
    announced = []

    def by_size(announcement):
        announced.append(announcement)
        return {0: 1, 1: SealedBid(9, seconds=1), 2: None}[announcement.input]

    await market.add_agent(bidding(by_size), "asker")
    await market.add_agent(echo(price=5), "stander")

    done = await run_all(market.client, tasks(3))

    assert [(t.agent, t.cost) for t in done] == [("asker", 1), ("stander", 5), ("stander", 5)]
    assert len(announced) == 3


async def test_a_task_that_all_pass_on_says_so_and_holds_up_no_other(market):
    await market.add_agent(bidding(lambda announcement: announcement.input or None, slots=1))
    await market.client.submit_many(tasks(3))

    assert (await market.client.wait("t2", timeout=30)).status == "accepted"
    await waiting_reason(market, "t0", "passed")
    assert (await market.client.get("t0")).round == 1


async def test_a_bid_can_be_repeated_but_not_changed(market):
    async with raw_agent(market, "one") as one, raw_agent(market, "two") as two:
        await one.keep_offering(ask=True)
        await two.keep_offering(ask=True)
        await market.client.submit_many(tasks(1))
        auction = (await until(lambda: one.told("announcement")))[0]["auction"]

        for _ in range(2):
            await one.say("bid", {"auction": auction, "price": 3})
        with pytest.raises(Conflict, match="cannot be changed"):
            await one.say("bid", {"auction": auction, "price": 1})
        await two.say("bid", {"auction": auction, "price": 2})

        assert (await two.take()).price == 2


async def test_a_one_slot_agent_that_bid_late_or_lost_in_a_restart_wins_later_work(market):
    await market.add_agent(echo(price=5), "stander")
    async with raw_agent(market) as late:
        await late.keep_offering(slots=1, ask=True)
        await market.client.submit_many(tasks(1))
        assert (await market.client.wait("t0")).agent == "stander"
        with pytest.raises(Conflict, match="has closed"):
            await late.say("bid", {"auction": late.told("announcement")[0]["auction"], "price": 1})

        await market.client.submit_many(tasks(1, "restart"))
        await until(lambda: len(late.told("announcement")) == 2)
        await market.kill_service("auctioneer")
        market.start_service("auctioneer")
        await until(lambda: len(late.told("announcement")) == 3)
        await late.say("bid", {"auction": late.told("announcement")[2]["auction"], "price": 9})
        assert (await market.client.wait("restart0")).agent == "stander"

        await market.client.submit_many(tasks(1, "later"))
        await until(lambda: len(late.told("announcement")) == 4)
        await late.say("bid", {"auction": late.told("announcement")[3]["auction"], "price": 1})
        assert (await late.take()).task == "later0"


async def test_higher_priority_goes_first(market):
    await market.client.submit_many([*tasks(3), *tasks(2, "urgent", priority=1)])
    runs = []

    await market.add_agent(echo(runs, slots=1))

    await market.client.wait("t2")
    assert [job.id for job in runs] == ["urgent0", "urgent1", "t0", "t1", "t2"]


async def test_requesters_take_turns_whatever_their_backlog_or_priority(market):
    big, small = await market.add_client("big"), await market.add_client("small")
    await big.submit_many(tasks(100, priority=1000))
    await small.submit_many(tasks(5))
    await waiting_reason(market, "small/t4", "no agent")
    runs = []

    await market.add_agent(echo(runs, slots=1))

    await small.wait("t4")
    assert sum(job.requester == "small" for job in runs[:14]) == 5


async def test_an_agent_is_given_no_more_than_its_slots(market):
    gate = Gate()
    await market.add_agent(agent_of(gate, slots=2))
    await market.client.submit_many(tasks(5))
    await gate.holds(2)

    await waiting_reason(market, "t2", "waiting for a free slot")
    await market.reaches("t1", "running")
    assert (await market.client.progress()).counts == {"running": 2, "pending": 3}
    gate.open()
    assert {task.status for task in await run_all(market.client, tasks(5))} == {"accepted"}


async def test_a_failed_run_is_retried_on_another_agent(market):
    await market.add_agent(crashing("work"), "cheap")
    await market.add_agent(echo(price=100), "dear")

    done = await run_all(market.client, tasks(20))

    assert {(task.status, task.agent) for task in done} == {("accepted", "dear")}
    assert max(task.round for task in done) == 2


@pytest.mark.market(backoff_seconds=0.4)
async def test_retries_back_off_and_end_with_the_last_failure(market):
    await market.add_agent(agent_of(lambda job: 1 / 0))

    done = await run(market, verify=UNCHECKED, max_rounds=3)

    assert (done.status, done.round) == ("failed", 3)
    assert done.error.failure_class == "execution_error"
    assert done.error.message == "ZeroDivisionError: division by zero"
    failed, awarded = [await events_of(market, done.id, type) for type in ("abandoned", "awarded")]
    pauses = [(a.at - f.at).total_seconds() for f, a in zip(failed, awarded[1:], strict=False)]
    assert pauses[0] >= 0.2
    assert pauses[1] >= 0.4


async def test_retry_after_costs_no_round_and_no_reputation(market):
    calls = []

    def busy(job):
        calls.append(job.round)
        if len(calls) < 4:
            raise Failure("rate limited", retry_after=0.05)
        return "done"

    await market.add_agent(agent_of(busy))

    done = await run(market, verify=UNCHECKED, max_rounds=1)

    assert (done.output, calls) == ("done", [1, 1, 1, 1])
    assert (await market.client.agents())[0].capabilities["work"].failed == 0


async def test_an_agent_cannot_keep_a_task_from_others_by_postponing_it(market):
    def stalling(job):
        raise Failure(retry_after=3600)

    await market.add_agent(agent_of(stalling, price=0), "staller")
    await market.client.submit_many(tasks(1))
    await waiting_reason(market, "t0", "tried again later")

    await market.add_agent(echo(price=9), "worker")

    assert (await market.client.wait("t0", timeout=30)).agent == "worker"


@pytest.mark.market(lease_seconds=600)  # a throttled agent gets a trial after one lease
async def test_a_liar_that_bids_0_and_claims_10000_slots_does_not_buy_the_market(market):
    greedy = lying("work", "lie", slots=10_000)
    await market.add_agent(greedy, "liar")
    await market.client.submit_many(tasks(200, verify={}))
    await waiting_reason(market, "t199", "unverified results")
    await market.reaches(f"t{FIRST_CAP - 1}", "verifying")
    assert len(greedy.jobs) == FIRST_CAP

    await market.kill_service("verifier")  # or the first two alone would end in disputes
    await market.add_agents(echo(price=3), 4)
    market.start_service("verifier")

    done = await run_all(market.client, tasks(200, verify={}))
    # The verifier may judge the first few before it has heard from all who joined meanwhile.
    for task in done:
        if task.status == "disputed":
            await market.client.retry(task.id)
    done = await run_all(market.client, tasks(200, verify={}))
    assert [task.output for task in done] == list(range(200))
    liar = next(a for a in await market.client.agents() if a.principal.name == "liar")
    assert liar.capabilities["work"].accepted == 0
    assert liar.capabilities["work"].rejected < 70
    assert (await run(market, "alone")).round == 1, "once caught, it loses to honest bids"
