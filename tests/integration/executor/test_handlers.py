import asyncio
import threading
import time

import pytest
from support.shortcuts import (
    UNCHECKED,
    Gate,
    agent_of,
    echo,
    event_types,
    run,
    run_all,
    waiting_reason,
)

import bidproof_executor
from bidproof import Agent, Failure, Invalid, Report
from bidproof.common.asyncio_tasks import end
from bidproof_executor.vitals import UNHEARD, AgentVitals
from bidproof_testing.market import until


def raising(error):
    def handler(job):
        raise error

    return handler


@pytest.mark.parametrize(
    ("handler", "failure_class", "message"),
    [
        (raising(KeyError("k")), "execution_error", "KeyError: 'k'"),
        (raising(SystemExit(3)), "execution_error", "SystemExit: 3"),
        (raising(TimeoutError("mine")), "execution_error", "TimeoutError: mine"),
        (raising(Failure("no", "policy_rejection")), "policy_rejection", "no"),
        (lambda job: {1, 2}, "invalid_output", "output holds a set, which is not JSON"),
        (lambda job: [float("nan")], "invalid_output", "output holds nan"),
        (lambda job: "x" * 5_000_000, "invalid_output", "the limit is 4 MiB"),
    ],
)
async def test_each_failure_has_its_class(market, handler, failure_class, message):
    await market.add_agent(agent_of(handler))

    done = await run(market, max_rounds=1)

    assert (done.status, done.error.failure_class) == ("failed", failure_class)
    assert message in done.error.message


async def test_async_handlers_run_on_the_callers_loop_and_may_return_a_model(market):
    report = Report(title="t", summary="s", findings=["f"], evidence_ids=["e"])
    loop = asyncio.get_running_loop()

    async def handler(job):
        assert asyncio.get_running_loop() is loop
        return report

    await market.add_agents(agent_of(handler))

    assert Report(**(await run(market)).output) == report


@pytest.mark.parametrize("kind", ["def", "async def"])
async def test_a_blocking_handler_does_not_stop_heartbeats(market, kind):
    def block(job):
        time.sleep(2 * market.tuning.lease_seconds)

    async def block_the_loop(job):
        block(job)

    # On a loop of its own, as in an agent's own process: this test's loop runs the services.
    agent = agent_of(block if kind == "def" else block_the_loop)
    creds = await market.enroll("blocker", capabilities={"work": 1.0})
    finished = threading.Event()

    async def serve():
        serving = asyncio.create_task(bidproof_executor.serve(agent, market.nats.url, creds))
        await until(finished.is_set)
        serving.cancel()

    elsewhere = asyncio.create_task(asyncio.to_thread(asyncio.run, serve()))
    done = await run(market, verify=UNCHECKED)
    finished.set()
    await elsewhere

    assert await event_types(market, done.id) == ["submitted", "awarded", "delivered", "accepted"]


async def test_a_handler_past_its_timeout_frees_its_slot(market):
    stuck = threading.Event()
    await market.add_agent(agent_of(lambda job: job.input or stuck.wait(60), slots=1))
    terms = {"capability": "work", "verify": UNCHECKED, "max_rounds": 1}

    hung, next_one = await run_all(
        market.client, [{**terms, "timeout": 0.2}, {**terms, "input": 1}]
    )
    stuck.set()

    assert (hung.error.failure_class, next_one.output) == ("timeout", 1)


async def test_cancel_interrupts_a_def_handler(market):
    jobs, ended = [], threading.Event()

    def spin(job):
        jobs.append(job)
        try:
            for _ in range(6000):
                time.sleep(0.01)
        finally:
            ended.set()

    await market.add_agent(agent_of(spin))
    await market.client.submit("work", id="t")
    await until(lambda: jobs)

    await market.client.cancel("t")

    await until(ended.is_set)
    await until(jobs[0].stopped.is_set)


async def test_queued_jobs_that_are_dropped_together_never_begin(market):
    begun, release = [], threading.Event()

    def quick_at_first(job):
        if job.input == "slow":
            begun.append(job)
            release.wait(30)

    agent = await market.add_agent(agent_of(quick_at_first, slots=2))
    await run_all(market.client, [{"capability": "work", "verify": UNCHECKED}] * 20)
    await market.client.submit_many(
        [{"capability": "work", "input": "slow", "verify": UNCHECKED}] * 10
    )

    async def holds_all():
        return (await market.client.agents())[0].held == 10

    await until(holds_all)
    await agent.kill()
    release.set()

    assert len(begun) == 2


async def test_a_stopping_agent_takes_no_more_work_and_finishes_what_it_holds(market):
    gate = Gate()
    agent = await market.add_agent(agent_of(gate))
    await market.client.submit("work", id="held", verify=UNCHECKED)
    await gate.holds()

    stopping = asyncio.create_task(agent.stop())

    async def offline():
        return not (await market.client.agents())[0].online

    await until(offline)
    await market.client.submit("work", id="new", verify=UNCHECKED)
    await waiting_reason(market, "new", "no agent")
    assert not stopping.done()
    gate.open()
    await stopping
    assert (await market.client.wait("held")).status == "accepted"
    assert [job.id for job in gate.started] == ["held"]


async def test_an_agent_gets_no_work_that_it_is_not_enrolled_for(market):
    await market.add_agent(echo(), capabilities={"other": 1.0})

    await market.client.submit("work", id="t")

    await waiting_reason(market, "t", "no agent that offers work")


async def test_serve_explains_what_is_wrong_with_an_agent(market):
    creds = await market.enroll("empty")

    with pytest.raises(Invalid, match="has no handlers"):
        await bidproof_executor.serve(Agent(), market.nats.url, creds)
    with pytest.raises(Invalid, match="has the role admin"):
        await bidproof_executor.serve(echo(), market.nats.url, market.home.admin_creds)


async def test_an_agent_is_ready_only_while_the_market_answers_its_heartbeats(market):
    vitals, creds = AgentVitals("probed"), await market.enroll("probed")
    assert vitals.problems() == [UNHEARD]
    serving = asyncio.create_task(
        bidproof_executor.serve(echo(), market.nats.url, creds, on_heartbeat=vitals.on_heartbeat)
    )
    try:
        await until(lambda: not vitals.problems())
        await market.kill_service("auctioneer")
        await until(vitals.problems)
        market.start_service("auctioneer")
        await until(lambda: not vitals.problems())
    finally:
        await end(serving)
