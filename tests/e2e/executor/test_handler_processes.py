"""What ordinary Python does with processes works in a handler, and leaves nothing behind."""

import asyncio
import signal
import sys
from pathlib import Path

import psutil
import pytest
from support.shortcuts import UNCHECKED

from bidproof_testing.market import until

pytestmark = pytest.mark.market(lease_seconds=30)

CAPABILITIES = dict.fromkeys(["plain", "async", "hang", "async_hang"], 1.0)
WORKERS = """
[agent.a.capability.plain]
python = "json.agent.py:plain"
processes = true
"""
SERVING = """
import asyncio, signal, sys
from pathlib import Path

import bidproof_executor
from bidproof_executor.loader import load_agent


async def main():
    stop = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
    await bidproof_executor.serve(load_agent(Path("json.agent.py")), creds=sys.argv[1], stop=stop)


asyncio.run(main())
"""


@pytest.fixture
async def start(market, user):
    # Nothing could import a file of this name by its name.
    user.write("json.agent.py", Path(__file__).with_name("uses_processes.py").read_text())
    user.write("arithmetic.py", "def multiply(a, b):\n    return a * b\n")
    user.write("workers.toml", WORKERS)
    creds = await market.enroll("a", capabilities=CAPABILITIES)

    def start(target="json.agent.py"):
        if target == "serve":
            return user.start(sys.executable, "-c", SERVING, creds, **market.environment)
        return user.bidproof("agent", target, "--creds", creds, **market.environment)

    return start


async def outcome(market, capability, input):
    task = await market.client.submit(capability, input, verify=UNCHECKED, max_rounds=1, timeout=40)
    task = await market.client.wait(task.id, timeout=60)
    return task.error or task.output


async def hanging(market, user, capability, way):
    """Start a job that hangs, and return its id and its two processes."""
    id = f"{capability}-{way}"
    await market.client.submit(capability, way, id=id, verify=UNCHECKED, max_rounds=1)
    await until((user.folder / id).exists)
    return id, [psutil.Process(int(pid)) for pid in (user.folder / id).read_text().split()]


@pytest.mark.parametrize(
    ("target", "ways"),
    [
        (
            "json.agent.py",
            [
                *(("plain", way, "fork") for way in ("pool", "executor", "manager", "terminate")),
                *(("plain", "pool", start) for start in ("spawn", "forkserver")),
                *(("async", way, "fork") for way in ("pool", "fork", "subprocess")),
                *(("plain", way, "fork") for way in ("fork", "side_by_side", "beside_an_executor")),
            ],
        ),
        ("workers.toml", [("plain", "fork", "fork"), ("plain", "pool", "spawn")]),
        ("serve", [("plain", "pool", "fork"), ("plain", "terminate", "fork")]),
    ],
    ids=["agent", "workers", "serve"],
)
async def test_a_handler_may_use_processes_in_any_ordinary_way(market, start, target, ways):
    agent = start(target)

    for capability, way, method in ways:
        assert await outcome(market, capability, {"way": way, "start": method}) == 9, (way, method)

    assert agent.process.poll() is None
    agent.process.terminate()
    await asyncio.to_thread(agent.exits, 0)


async def test_a_stopped_job_ends_the_processes_it_waits_for_and_spares_a_shared_pool(
    market, user, start
):
    agent = start()
    waits = [("hang", way) for way in ("run", "join", "executor")]
    for capability, way in [*waits, ("async_hang", "run"), ("async_hang", "executor")]:
        id, processes = await hanging(market, user, capability, way)
        await market.client.cancel(id)
        await until(lambda processes=processes: not user.alive(processes))

    id, (worker, its_child) = await hanging(market, user, "hang", "pool")
    await market.client.cancel(id)
    await until(lambda: not user.alive([worker]))

    id, shared = await hanging(market, user, "hang", "shared")
    await market.client.cancel(id)
    assert await outcome(market, "hang", "ask shared") == 9

    agent.process.kill()
    await until(lambda: not user.alive([its_child, *shared]))


async def test_an_agent_that_abandons_its_work_waits_for_none_of_its_processes(market, user, start):
    agent = start()
    _, processes = await hanging(market, user, "hang", "shared")

    agent.process.terminate()
    agent.process.send_signal(signal.SIGINT)

    assert await asyncio.to_thread(agent.process.wait, 60) > 128
    await until(lambda: not user.alive(processes))


POOL = """
import multiprocessing

from bidproof import Agent

agent = Agent()


def square(n):
    return n * n


@agent.handler("squares")
def squares(job):
    with multiprocessing.Pool(2) as pool:
        return sum(pool.map(square, [job.input["n"], 1]))
"""


def test_twenty_rows_that_each_use_a_pool_are_all_accepted(user):
    user.write("squares.py", POOL)
    user.write_rows("rows.jsonl", [{"n": n} for n in range(20)])

    done = user.bidproof("run", "rows.jsonl", "--capability", "squares", "--agents", "squares.py")

    assert [line["output"] for line in done.exits(0).lines] == [n * n + 1 for n in range(20)]
