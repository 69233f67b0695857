"""What the drivers share: the command line, the report, the deadline and worker processes."""

import argparse
import inspect
import json
import multiprocessing
import os
import signal
import statistics
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from importlib.metadata import version

import uvloop
from bench.speed.workload import LONE_TASKS, WARM_UP_TASKS, check

DEADLINE_SECONDS = 20 * 60
SPAWNING = multiprocessing.get_context("spawn")

# Tasks are numbered across a run. These go one at a time, and the first of them warm up.
ONE_BY_ONE = range(WARM_UP_TASKS + LONE_TASKS)


def main(package, modes, measure):
    """Print the rate and the lone time from `measure(postgres, mode, numbers)`, async or not."""
    parser = argparse.ArgumentParser(description=f"Measure {package}, and print one JSON object.")
    parser.add_argument("--postgres", required=True, metavar="URL", help="an empty database")
    parser.add_argument("--mode", required=True, choices=modes)
    parser.add_argument("--tasks", required=True, type=int)
    given = parser.parse_args()
    if given.tasks < 1:
        parser.error("--tasks must be at least 1")

    # A stuck peer may never unwind, so it runs in a process group that can be ended from here.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("stopped"))
    with tempfile.TemporaryDirectory() as folder:
        leader = SPAWNING.Process(target=_lead_group, args=(package, measure, given, folder))
        leader.start()
        try:
            leader.join(DEADLINE_SECONDS)
            sys.exit(f"not done in {DEADLINE_SECONDS} s" if leader.is_alive() else leader.exitcode)
        finally:
            leader.kill()
            with suppress(ProcessLookupError):
                os.killpg(leader.pid, signal.SIGKILL)
            leader.join()


def _lead_group(package, measure, given, folder):
    os.setsid()
    tempfile.tempdir = folder
    threading.Thread(target=_end_group_with_parent, daemon=True).start()
    numbers = range(ONE_BY_ONE.stop, ONE_BY_ONE.stop + given.tasks)
    figures = measure(given.postgres, given.mode, numbers)
    rate, lone_ms = uvloop.run(figures) if inspect.iscoroutine(figures) else figures
    print(json.dumps({"version": version(package), "tasks_per_second": rate, "lone_ms": lone_ms}))


def _end_group_with_parent():
    multiprocessing.parent_process().join()
    os.killpg(0, signal.SIGKILL)


async def time_lone(run):
    """The median milliseconds of `await run(number)`, which returns that task's output."""
    outputs, seconds = {}, []
    for number in ONE_BY_ONE:
        began = time.perf_counter()
        outputs[number] = await run(number)
        seconds.append(time.perf_counter() - began)
    check(outputs, ONE_BY_ONE)
    return statistics.median(seconds[WARM_UP_TASKS:]) * 1000


async def time_all(run, numbers):
    """The tasks a second of `await run(numbers)`, which returns their outputs by number."""
    began = time.perf_counter()
    outputs = await run(numbers)
    seconds = time.perf_counter() - began
    check(outputs, numbers)
    return len(numbers) / seconds


def agreed(output, checks):
    if checks != [output, output]:
        raise ValueError("a check differs from the output")
    return output


@contextmanager
def workers(count, serve, *arguments):
    """Run `serve(index, pipe, *arguments)` in processes. Yield the pipes once each has spoken."""
    with ExitStack() as stack:
        pipes = []
        for index in range(count):
            ours, theirs = SPAWNING.Pipe()
            process = SPAWNING.Process(target=serve, args=(index, theirs, *arguments))
            process.start()
            stack.callback(process.join)
            stack.callback(process.kill)
            # With our copy closed, a worker's death ends any wait on its pipe.
            theirs.close()
            pipes.append(stack.enter_context(ours))
        for pipe in pipes:
            pipe.recv()
        yield pipes
