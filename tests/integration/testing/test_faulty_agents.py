import pytest
from support.shortcuts import UNCHECKED, agent_of, echo, events_of, run

from bidproof_testing import crashing, lying, silent, slow


async def echo_later(job):
    return job.input


async def test_each_fault_costs_one_round_and_is_named_in_the_history(market):
    faults = {
        "crash": (crashing("crash"), {}, "RuntimeError: this agent always crashes"),
        "silence": (silent("silence"), {}, "went silent"),
        "delay": (slow(echo(capability="delay"), 600), {"timeout": 1}, "past"),
    }
    for name, (faulty, terms, _) in faults.items():
        await market.add_agent(faulty, name)
        await market.add_agent(echo(capability=name), f"not-{name}")
        await market.client.submit(name, 7, id=name, verify=UNCHECKED, **terms)

    for name, (faulty, _, reason) in faults.items():
        done = await market.client.wait(name, timeout=30)
        assert (done.output, done.agent, done.round) == (7, f"not-{name}", 2)
        assert [job.input for job in faulty.jobs] == [7]
        assert reason in (await events_of(market, name, "abandoned"))[0].detail["message"]


async def test_a_liar_may_work_out_its_lie_and_a_slow_agent_is_right_in_the_end(market):
    await market.add_agent(lying("work", lambda job: job.input + 1), "liar")
    for honest in (echo(), echo(), agent_of(echo_later)):
        await market.add_agent(slow(honest, 0.05, price=5))

    done = await run(market, 7)

    assert (done.output, done.round) == (7, 2)
    assert ("liar", 8) in [(answer.agent, answer.output) for answer in done.answers]


async def test_a_silent_agent_can_join_when_work_is_waiting_and_be_stopped_afterwards(market):
    await market.client.submit("work", id="t", max_rounds=1)

    running = await market.add_agent(silent("work"))

    assert (await market.client.wait("t", timeout=30)).error.failure_class == "timeout"
    await running.stop()


async def test_killing_a_service_that_is_not_there_says_so(market):
    await market.kill_service("verifier")

    with pytest.raises(ValueError, match="verifier service is not running"):
        await market.kill_service("verifier")
    with pytest.raises(ValueError, match="no service is called legder: ledger"):
        await market.kill_service("legder")
