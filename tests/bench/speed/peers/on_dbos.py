"""The workload on DBOS. A task is a workflow, and its stored output is the committed result.

steps  The checks are steps of that workflow, so a task never leaves its process.
queue  The checks are workflows on a queue, and any process may take them.
"""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

from bench.speed.peers import driver
from bench.speed.workload import WARM_UP_TASKS, check, input_of, output_of
from dbos import DBOS, SetWorkflowID

PROCESSES = 2
THREADS = {"steps": 2, "queue": 32}
# Polling often gets a lone task through sooner, and takes CPU from a backlog.
LONE_POLL_SECONDS = 0.005
BUSY_POLL_SECONDS = 0.25


@DBOS.step()
def compute(given):
    return output_of(given)


@DBOS.step()
def commit(output, checks):
    return driver.agreed(output, checks)


@DBOS.workflow()
def queued_check(given):
    # Not through `compute`: a step would store the same output a second time.
    return output_of(given)


@DBOS.workflow()
def task(given, mode, poll_seconds):
    output = compute(given)
    if mode == "steps":
        return commit(output, [compute(given), compute(given)])
    queued = [DBOS.enqueue_workflow("checks", queued_check, given) for _ in range(2)]
    return commit(output, [each.get_result(polling_interval_sec=poll_seconds) for each in queued])


def run_task(mode, poll_seconds, number):
    with SetWorkflowID(f"task/{number}"):
        return task(input_of(number), mode, poll_seconds)


@contextmanager
def launched(postgres, mode, name, poll_seconds):
    """Run DBOS in this process, and yield a function from a task's number to its output."""
    DBOS(
        config={
            "name": "bench",
            "executor_id": name,
            "system_database_url": postgres,
            # By default each use of a connection begins with a round trip to test it.
            "db_engine_kwargs": {"pool_pre_ping": False},
            "application_version": "bench",
            "log_level": "ERROR",
        }
    )
    try:
        DBOS.launch()
        if mode == "queue":
            DBOS.register_queue("checks", polling_interval_sec=poll_seconds)
        yield partial(run_task, mode, poll_seconds)
    finally:
        DBOS.destroy()


def serve(index, pipe, postgres, mode):
    keep_to_one_core(index)
    with (
        launched(postgres, mode, f"worker-{index}", BUSY_POLL_SECONDS) as run,
        ThreadPoolExecutor(THREADS[mode]) as threads,
    ):
        # Warm-up tasks count down from -1, clear of those that are timed.
        numbers = [-1 - index - PROCESSES * each for each in range(WARM_UP_TASKS)]
        while True:
            pipe.send(dict(zip(numbers, threads.map(run, numbers), strict=True)))
            numbers = pipe.recv()


def keep_to_one_core(index):
    """Threads that take turns at the GIL lose time when they do so across cores."""
    if hasattr(os, "sched_setaffinity"):
        cores = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, [cores[index % len(cores)]])


async def share_out(pipes, numbers):
    for index, pipe in enumerate(pipes):
        pipe.send(numbers[index :: len(pipes)])
    return {number: output for pipe in pipes for number, output in pipe.recv().items()}


def stored_outputs():
    done = DBOS.list_workflows(name="task", status="SUCCESS", load_input=False)
    return {int(each.workflow_id.removeprefix("task/")): each.output for each in done}


def measure(postgres, mode, numbers):
    with launched(postgres, mode, "driver", LONE_POLL_SECONDS) as run:
        lone_ms = asyncio.run(driver.time_lone(partial(asyncio.to_thread, run)))
    with driver.workers(PROCESSES, serve, postgres, mode) as pipes:
        rate = asyncio.run(driver.time_all(partial(share_out, pipes), numbers))
    with launched(postgres, mode, "driver", BUSY_POLL_SECONDS):
        check(stored_outputs(), range(-PROCESSES * WARM_UP_TASKS, numbers.stop))
    return rate, lone_ms


if __name__ == "__main__":
    driver.main("dbos", ["steps", "queue"], measure)
