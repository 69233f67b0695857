"""The example in Node, in one market with Python agents."""

import asyncio
from contextlib import suppress

import pytest
from support.node import node_command
from support.shortcuts import UNCHECKED, agent_of, run, run_all

from bidproof import Task
from bidproof_testing.market import until

# A generous lease and window: these tests share their machine.
pytestmark = pytest.mark.market(lease_seconds=20, bid_window_seconds=20)

HAMLET = {"text": "to be or not"}


def count(job):
    return {"words": len(job.input["text"].split())}


def counter(handler=count, price=50):
    agent = agent_of(handler, capability="word_count", price=price)
    agent.reviewer("word_count")(lambda job: job.result == count(job))
    return agent


@pytest.fixture
def command():
    return node_command("examples/node_agent/agent.js")


@pytest.fixture
async def start_node(command, market):
    creds = await market.enroll("node", capabilities={"word_count": 1.0})
    processes = []

    async def start():
        process = await asyncio.create_subprocess_exec(
            *command, market.nats.url, creds, stdout=asyncio.subprocess.PIPE
        )
        processes.append(process)
        assert await asyncio.wait_for(process.stdout.readline(), 60) == b"node is online\n"
        return process

    yield start
    for process in processes:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()


async def test_it_wins_by_its_bid_and_python_agents_verify_its_work(market, start_node):
    await market.add_agents(counter(), 2)
    await start_node()
    text = "naïve 😀\u2003words\x1fand\x85more\ufeffwords " * 50
    first = await run(market, {"text": text}, "word_count", id="é|😀")
    assert (first.status, first.agent, first.output) == ("accepted", "node", {"words": 250})
    assert sorted(first.verifiers) == ["agent-1", "agent-2"]
    (awarded,) = [e for e in await market.client.history(first.id) if e.type == "awarded"]
    assert awarded.detail["price"] == 2  # its bid for this text, where its standing price is 1

    second = await run(market, HAMLET, "word_count", needs=[first.id])
    assert (second.status, second.agent, second.round) == ("accepted", "node", 1)


async def test_it_passes_on_large_inputs_and_fetches_them_to_verify(market, start_node):
    await market.add_agents(counter(), 2)
    await start_node()
    tasks = [Task(capability="word_count", input={"text": "a " * (5000 + n)}) for n in range(10)]
    done = await run_all(market.client, tasks)
    assert sorted(task.output["words"] for task in done) == list(range(5000, 5010))
    assert all(t.status == "accepted" and t.agent != "node" and "node" in t.verifiers for t in done)


async def test_it_reviews_python_agents_and_they_review_it(market, start_node):
    await market.add_agent(counter(lambda job: {"words": job.input.get("claim")}), "python")
    await start_node()
    terms = {"verify": {"method": "review", "min_verifiers": 1}, "max_rounds": 1}

    async def reviews(agent, **more):
        task = await run(market, HAMLET | more, "word_count", agent=agent, **terms)
        return task.status, [(r.agent, r.approved, r.evidence) for r in task.reviews]

    evidence = "the text has 4 words"
    assert await reviews("node") == ("accepted", [("python", True, "")])
    assert await reviews("python", claim=4) == ("accepted", [("node", True, evidence)])
    assert await reviews("python", claim=5) == ("disputed", [("node", False, evidence)])


async def test_it_gives_back_bad_work_and_outlasts_the_auctioneer(market, start_node):
    await start_node()
    failed = await run(market, {"text": 7}, "word_count", verify=UNCHECKED, max_rounds=1)
    assert (failed.status, failed.error.failure_class) == ("failed", "execution_error")
    assert "the input has no text" in failed.error.message

    await market.kill_service("auctioneer")
    market.start_service("auctioneer")
    assert (await run(market, HAMLET, "word_count", verify=UNCHECKED)).output == {"words": 4}


async def test_it_exits_when_a_newer_process_has_its_credentials(market, start_node):
    older = await start_node()
    await start_node()
    assert await until(lambda: older.returncode) == 1
    assert (await run(market, HAMLET, "word_count", verify=UNCHECKED)).output == {"words": 4}
