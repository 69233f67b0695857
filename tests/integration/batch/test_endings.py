"""A batch always ends, and its file shows each row as it then stands."""

import asyncio
import csv

import pytest
from support.shortcuts import Gate, agent_of

from bidproof.batch.engine import Engine
from bidproof.batch.reporter import Reporter
from bidproof_testing import until

UNCHECKED = {"method": "none"}


def statuses(path):
    with path.open(encoding="utf-8-sig") as file:
        return [row["status"] for row in csv.DictReader(file)]


async def test_it_ends_when_no_agent_comes_for_all_of_the_wait(batches, tmp_path):
    ran = await batches.run(["x"], verify={"wait": 0.3}, out=tmp_path / "out.csv")

    assert statuses(tmp_path / "out.csv") == ["pending"]
    assert "Stopped waiting: no agent that offers work is online" in ran.said


async def test_it_writes_what_it_has_when_it_is_interrupted(batches, market, tmp_path):
    gate = Gate()

    async def handler(job):
        return await gate(job) if job.input == "held" else job.input

    await market.add_agent(agent_of(handler))
    rows = ["x", "held", "z"]
    running = asyncio.create_task(batches.run(rows, verify=UNCHECKED, out=tmp_path / "out.csv"))

    async def only_one_is_left():
        return (await market.client.progress()).counts == {"accepted": 2, "running": 1}

    await until(only_one_is_left)
    running.cancel()

    with pytest.raises(asyncio.CancelledError):
        await running
    assert statuses(tmp_path / "out.csv") == ["accepted", "running", "accepted"]


async def test_a_row_that_is_decided_while_others_run_is_written_as_decided(batches, market):
    gate = Gate()

    async def handler(job):
        return await gate(job) if job.input == "held" else job.agent

    await market.add_agents(agent_of(handler))
    running = asyncio.create_task(batches.run(["split", "held"]))

    async def waiting():
        return [each async for each in market.client.decisions.all(status="open")]

    (decision,) = await until(waiting)
    await market.client.decisions.respond_and_accept(
        decision.id, expected_revision=1, output="mine"
    )
    await market.reaches(decision.task_id, "accepted")
    gate.open()

    assert (await running).column("output") == ["mine", "held"]


async def test_a_mended_handler_lifts_the_pause_that_its_failures_caused(batches, market):
    broken = await market.add_agent(agent_of(lambda job: 1 / 0), "a")
    rows = [str(n) for n in range(60)]
    stopped = await batches.run(rows, verify=UNCHECKED, max_rounds=1)
    assert stopped.submission.paused
    await broken.stop()
    await batches.hire("a")

    assert (await batches.run(verify=UNCHECKED, max_rounds=1)).column("output") == rows


async def test_an_unchecked_answer_has_agreed_with_nothing(batches):
    await batches.hire("a")

    share = (await batches.run([1], verify={"method": "none"})).submission.agents["a"]

    assert (share.runs, share.answers, share.agreed, share.earned) == (1, 0, 0, 1)


async def test_rows_are_collected_while_later_ones_are_still_being_sent(
    batches, market, monkeypatch
):
    monkeypatch.setattr("bidproof.batch.batch._PAGE_TASKS", 1)
    await market.add_agent(agent_of(lambda job: job.input))
    results, submit = [], market.client.rows.submit

    async def after_the_last_result(tasks):
        await until(lambda: len(results) == batch.sent)
        await submit(tasks)

    monkeypatch.setattr(market.client.rows, "submit", after_the_last_result)
    with batches.read(["x", "y", "z"], verify=UNCHECKED) as batch:
        engine = Engine(market.client, batch, Reporter())
        await engine.prepare()
        await engine.finish([], also=results.append)

    assert [result["output"] for result in results] == ["x", "y", "z"]
