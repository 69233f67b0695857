"""The workload on Temporal. A task is a workflow, and its history holds the committed result.

activities  The run, both checks and the commit are activities, which any worker may take.

It runs on the development server, whose SQLite file sets the pace. So the figures say little
about a production cluster.
"""

import asyncio
import shutil
import tempfile
from contextlib import asynccontextmanager
from datetime import timedelta
from functools import partial

from bench.speed.peers import driver
from bench.speed.workload import check, input_of, output_of
from temporalio import activity, workflow
from temporalio.testing import WorkflowEnvironment
from temporalio.worker import PollerBehaviorSimpleMaximum, UnsandboxedWorkflowRunner, Worker

TASKS_IN_FLIGHT = 50
POLLERS = 16
# Long enough that nothing is tried again merely because the server is behind.
PATIENCE = timedelta(minutes=1)
SERVER_OPTIONS = [
    "--dynamic-config-value=frontend.enableServerVersionCheck=false",  # It would call home.
    "--sqlite-pragma=journal_mode=WAL",
    "--sqlite-pragma=synchronous=FULL",
]


@activity.defn
async def compute(given):
    return output_of(given)


@activity.defn
async def commit(output, checks):
    return driver.agreed(output, checks)


@workflow.defn
class Task:
    @workflow.run
    async def run(self, given):
        call = partial(workflow.execute_activity, start_to_close_timeout=PATIENCE)
        output = await call(compute, given)
        checks = await asyncio.gather(call(compute, given), call(compute, given))
        return await call(commit, args=[output, checks])


@asynccontextmanager
async def development_server():
    """Yield a client of a server on loopback."""
    program = shutil.which("temporal")
    if program is None:
        raise SystemExit("there is no `temporal` on the PATH. Install Temporal's command line")
    with tempfile.TemporaryDirectory() as folder:
        async with await WorkflowEnvironment.start_local(
            ip="127.0.0.1",
            dev_server_existing_path=program,
            dev_server_database_filename=f"{folder}/temporal.db",
            dev_server_log_level="never",
            dev_server_extra_args=SERVER_OPTIONS,
        ) as server:
            yield server.client


def worker(client):
    return Worker(
        client,
        task_queue="tasks",
        workflows=[Task],
        activities=[compute, commit],
        workflow_runner=UnsandboxedWorkflowRunner(),
        max_concurrent_workflow_tasks=1000,
        max_concurrent_activities=1000,
        workflow_task_poller_behavior=PollerBehaviorSimpleMaximum(POLLERS),
        activity_task_poller_behavior=PollerBehaviorSimpleMaximum(POLLERS),
    )


async def run_one(client, number):
    return await client.execute_workflow(
        Task.run,
        input_of(number),
        id=str(number),
        task_queue="tasks",
        task_timeout=PATIENCE,
        request_eager_start=True,
    )


async def for_each(fetch, numbers):
    """What `fetch` returns for each number, with a bounded number of calls in flight."""
    outputs, backlog = {}, iter(numbers)

    async def lane():
        for number in backlog:
            outputs[number] = await fetch(number)

    await asyncio.gather(*(lane() for _ in range(TASKS_IN_FLIGHT)))
    return outputs


async def stored_output(client, number):
    return await client.get_workflow_handle(str(number)).result()


async def measure(_postgres, _mode, numbers):
    async with development_server() as client:
        run = partial(run_one, client)
        async with worker(client):
            lone_ms = await driver.time_lone(run)
            rate = await driver.time_all(partial(for_each, run), numbers)
        every = range(numbers.stop)
        check(await for_each(partial(stored_output, client), every), every)
    return rate, lone_ms


if __name__ == "__main__":
    driver.main("temporalio", ["activities"], measure)
