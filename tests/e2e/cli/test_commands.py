"""The commands that ask a running market, each run as a user would run it."""

import asyncio
import csv
import json
import os
import signal
import sys
from dataclasses import dataclass
from subprocess import PIPE

import pytest

from bidproof import Agent, Client

UNCHECKED = ("--verify", '{"method": "none"}')


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def start(market, tmp_path):
    async def start(*arguments, stdout=PIPE, **environment):
        return await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "bidproof_cli", *arguments),
            cwd=tmp_path,
            env=os.environ | market.environment | environment,
            stdin=PIPE,
            stdout=stdout,
            stderr=PIPE,
        )

    return start


@pytest.fixture
def bidproof(start):
    async def bidproof(*arguments, stdin="", **options):
        process = await start(*arguments, **options)
        out, err = await process.communicate(stdin.encode())
        return Ran(process.returncode, (out or b"").decode(), err.decode())

    return bidproof


def counter():
    agent = Agent()

    @agent.handler("count")
    def count(job):
        return {"words": len(job.input["text"].split())}

    @agent.handler("add")
    def add(job):
        return sum(need.output["words"] for need in job.needs)

    return agent


async def test_a_spreadsheet_is_verified_in_order_and_a_second_run_reuses_it(
    market, bidproof, tmp_path
):
    for name in ("ann", "bob", "cy"):
        await market.add_agent(counter(), name=name)
    (tmp_path / "in.csv").write_text("key;text\n007;to be, or not\n2;=1+1\n3;=1+1\n")
    submit = ("submit", "in.csv", "--capability", "count", "--id-column", "key")

    first = await bidproof(*submit, "--out", "out.csv")
    assert first.status == 0, first.err
    assert "3 of 3 tasks accepted" in first.err
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = [(r["key"], r["text"], r["words"]) for r in csv.DictReader(file, delimiter=";")]
    assert rows == [("007", "to be, or not", "4"), ("2", "'=1+1", "1"), ("3", "'=1+1", "1")]

    again, told, agents = await asyncio.gather(
        bidproof(*submit, "--wait"),
        bidproof("status", "007"),
        bidproof("agents", "--json"),
    )
    fresh = await bidproof(*submit, "--wait", "--fresh")
    assert "0 new, 3 results reused" in again.err
    assert (again.lines[0]["basis"], len(again.lines[0]["verifiers"])) == ("consensus", 2)
    assert "3 again because --fresh was given" in fresh.err
    assert [line["id"] for line in fresh.lines] == ["007", "2", "3"]
    assert (await market.client.get(fresh.lines[0]["task"])).output == {"words": 4}
    assert "awarded to" in told.out
    assert told.out.count(" agrees") == 2
    assert {line["principal"]["name"] for line in agents.lines} == {"ann", "bob", "cy"}


async def test_whole_tasks_may_need_later_rows_and_a_failure_is_explained(market, bidproof):
    await market.add_agent(counter(), name="ann")
    tasks = [
        {"id": "sum", "capability": "add", "needs": ["a"]},
        {"id": "a", "capability": "count", "input": {"text": "one two"}},
        {"id": "bad", "capability": "count", "input": {}, "max_rounds": 1},
    ]
    ran = await bidproof("submit", "-", "--wait", *UNCHECKED, stdin=json.dumps(tasks))
    assert ran.status == 1
    outputs = [(line["id"], line["output"]) for line in ran.lines]
    assert outputs == [("sum", 2), ("a", {"words": 2}), ("bad", None)]
    assert "1 failed (execution_error)" in ran.err

    failed, late = await asyncio.gather(
        bidproof("tasks", "--status", "failed", "--json"), bidproof("cancel", "a")
    )
    assert [line["id"] for line in failed.lines] == ["bad"]
    assert late.status == 1


async def test_nothing_is_submitted_when_a_late_row_is_refused(market, bidproof):
    await market.client.submit("count", "earlier", id="taken")
    good = "".join(f'{{"capability": "count", "input": {n}}}\n' for n in range(600))
    faults = {
        "{oops": "line 601: not valid JSON",
        '{"capability": "add", "needs": ["nowhere"]}': "line 601",
    }
    runs = await asyncio.gather(*(bidproof("submit", "-", stdin=good + row) for row in faults))
    for ran, message in zip(runs, faults.values(), strict=True):
        assert (ran.status, ran.out, ran.err.count("\n")) == (2, "", 1)
        assert message in ran.err
    assert [task.id async for task in market.client.tasks()] == ["taken"]


async def test_a_wait_says_why_and_ctrl_c_leaves_the_task_to_be_cancelled(
    market, start, bidproof, tmp_path
):
    (tmp_path / "in.jsonl").write_text('{"id": "t", "capability": "juggle"}')
    process = await start("submit", "in.jsonl", "--wait")
    reason = await anext(line async for line in process.stderr if line.startswith(b"waiting:"))
    assert b"juggle" in reason
    process.send_signal(signal.SIGINT)
    _, err = await process.communicate()
    assert process.returncode == 130
    assert b"Traceback" not in err

    assert (await bidproof("cancel", "t")).status == 0
    assert (await market.client.get("t")).status == "cancelled"


async def test_a_closed_pipe_ends_a_command_quietly(market, bidproof):
    await market.client.submit("count")
    reading, writing = os.pipe()
    os.close(reading)
    ran = await bidproof("tasks", stdout=writing)
    os.close(writing)
    assert (ran.status, ran.err) == (141, "")


async def test_an_enrolled_owner_reads_each_notice_once(market, bidproof, tmp_path):
    await market.add_agent(counter(), name="ann")
    enrolled = await bidproof("enroll", "al", "--role", "requester", "--owner", "ann", "--out", "c")
    assert enrolled.status == 0, enrolled.err
    async with Client.connect(market.environment["BIDPROOF_NATS_URL"], tmp_path / "c") as client:
        await client.submit(
            "count", {"text": "a"}, id="t", objective="tally", verify={"method": "none"}
        )
        await client.wait("t")

    first = await bidproof("notices", BIDPROOF_CREDS="c")
    assert "the result of ann for al/t was accepted" in first.out
    assert (await bidproof("notices", "--json", BIDPROOF_CREDS="c")).lines == []


async def test_waiting_for_a_file_that_ends_in_disputes_says_how_to_settle_them(market, bidproof):
    agent = Agent()
    agent.handler("name")(lambda job: job.agent)
    await market.add_agents(agent)

    ran = await bidproof("submit", "-", "--capability", "name", "--wait", stdin='{"n": 1}\n')

    assert (ran.status, ran.lines[0]["status"]) == (1, "disputed")
    assert "To settle the 1 disputed task:\n  run this command again with --review" in ran.err
