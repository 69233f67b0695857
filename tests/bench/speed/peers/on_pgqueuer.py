"""The workload on PgQueuer. A task is four jobs: run, two checks, and commit.

plain    Each job sends its own statements.
grouped  Jobs of one kind that run together in a process share their statements.

Either way a job ends only after its writes are committed.
"""

import asyncio
import json
from contextlib import asynccontextmanager
from functools import partial

import asyncpg
import uvloop
from bench.speed.peers import driver
from bench.speed.workload import check, input_of, output_of
from pgqueuer import AsyncpgDriver, AsyncpgPoolDriver, Queries, QueueManager

PROCESSES = 2
CONNECTIONS = 4
JOBS_PER_DEQUEUE = 200
POLL_SECONDS = 0.05
# Planning the dequeue afresh each time costs more than running it.
SETTINGS = {"plan_cache_mode": "force_generic_plan"}

SCHEMA = """
CREATE TABLE checks (number integer PRIMARY KEY, by_checker jsonb NOT NULL);
CREATE TABLE results (number integer PRIMARY KEY, output json NOT NULL);
"""
# PgQueuer cannot wait for two jobs, so a task's checks gather in one row. The order of the
# rows keeps two processes from deadlocking.
ADD_CHECKS = """
INSERT INTO checks
SELECT number, jsonb_object_agg(checker, output)
FROM unnest($1::integer[], $2::text[], $3::jsonb[]) AS made (number, checker, output)
GROUP BY number ORDER BY number
ON CONFLICT (number) DO UPDATE SET by_checker = checks.by_checker || excluded.by_checker
RETURNING number, by_checker
"""
ADD_RESULTS = """
INSERT INTO results SELECT * FROM unnest($1::integer[], $2::json[]) ON CONFLICT DO NOTHING
"""


class Steps:
    """Each step takes the bodies of a list of jobs."""

    def __init__(self, pool):
        self.pool = pool
        self.queries = Queries(AsyncpgPoolDriver(pool))

    async def enqueue(self, step, bodies):
        if payloads := [json.dumps(body).encode() for body in bodies]:
            await self.queries.enqueue([step] * len(payloads), payloads, [0] * len(payloads))

    async def run(self, inputs):
        done = [{"input": given, "output": output_of(given)} for given in inputs]
        await self.enqueue("check", [job | {"checker": name} for job in done for name in "ab"])

    async def check(self, jobs):
        numbers = [job["input"]["number"] for job in jobs]
        checkers = [job["checker"] for job in jobs]
        found = [json.dumps(output_of(job["input"])) for job in jobs]
        claimed = {job["input"]["number"]: job["output"] for job in jobs}
        rows = await self.pool.fetch(ADD_CHECKS, numbers, checkers, found)
        so_far = [(number, claimed[number], [*json.loads(made).values()]) for number, made in rows]
        await self.enqueue("commit", [job for job in so_far if len(job[-1]) == 2])

    async def commit(self, jobs):
        results = {number: driver.agreed(output, checks) for number, output, checks in jobs}
        await self.pool.execute(ADD_RESULTS, [*results], [*map(json.dumps, results.values())])
        return results


def singly(step):
    async def handle(job):
        await step([json.loads(job.payload)])

    return handle


def in_groups(step):
    """Jobs that arrive while `step` is busy go through it together next."""
    turn = asyncio.Lock()
    waiting, next_group = [], None

    async def take_waiting():
        nonlocal waiting
        async with turn:
            group, waiting = waiting, []
            await step(group)

    async def handle(job):
        nonlocal next_group
        if not waiting:
            next_group = asyncio.create_task(take_waiting())
        waiting.append(json.loads(job.payload))
        await next_group

    return handle


MODES = {"plain": singly, "grouped": in_groups}


@asynccontextmanager
async def connected(postgres):
    async with asyncpg.create_pool(
        postgres,
        min_size=CONNECTIONS,
        max_size=CONNECTIONS,
        server_settings=SETTINGS,
        # By default the pool spends a round trip on resetting each connection that it gets back.
        reset=lambda _: asyncio.sleep(0),
    ) as pool:
        yield Steps(pool)


@asynccontextmanager
async def working(postgres, mode, run, check, commit):
    """Take jobs in this process, on a connection of their own."""
    connection = await asyncpg.connect(postgres, server_settings=SETTINGS)
    manager = QueueManager(Queries(AsyncpgDriver(connection)))
    for name, step in {"run": run, "check": check, "commit": commit}.items():
        manager.entrypoint(name)(MODES[mode](step))
    async with asyncio.TaskGroup() as group:
        group.create_task(manager.run(batch_size=JOBS_PER_DEQUEUE))
        yield
        manager.shutdown.set()
    await connection.close()


def serve(_index, pipe, postgres, mode):
    async def until_killed():
        async with (
            connected(postgres) as steps,
            working(postgres, mode, steps.run, steps.check, steps.commit),
        ):
            await asyncio.sleep(0.5)  # The manager gives no sign that it has begun to listen.
            pipe.send("ready")
            await asyncio.Future()

    uvloop.run(until_killed())


async def time_lone(postgres, mode, steps):
    """With the worker in this process, so that nothing polls for the result."""
    committed = asyncio.Queue()

    async def commit(jobs):
        committed.put_nowait(await steps.commit(jobs))

    async def run_one(number):
        await steps.enqueue("run", [input_of(number)])
        return (await committed.get())[number]

    async with working(postgres, mode, steps.run, steps.check, commit):
        return await driver.time_lone(run_one)


async def run_all(steps, numbers):
    await steps.enqueue("run", map(input_of, numbers))
    while await steps.pool.fetchval("SELECT count(*) FROM results") < numbers.stop:
        await asyncio.sleep(POLL_SECONDS)
    return await stored_outputs(steps.pool, numbers.start)


async def stored_outputs(pool, first=0):
    rows = await pool.fetch("SELECT number, output FROM results WHERE number >= $1", first)
    return {number: json.loads(output) for number, output in rows}


async def measure(postgres, mode, numbers):
    async with connected(postgres) as steps:
        await steps.queries.install()
        await steps.pool.execute(SCHEMA)
        lone_ms = await time_lone(postgres, mode, steps)
        with driver.workers(PROCESSES, serve, postgres, mode):
            rate = await driver.time_all(partial(run_all, steps), numbers)
        check(await stored_outputs(steps.pool), range(numbers.stop))
    return rate, lone_ms


if __name__ == "__main__":
    driver.main("pgqueuer", MODES, measure)
