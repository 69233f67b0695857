"""An agent that does with processes what ordinary Python does. Each way returns 9 for 3."""

import asyncio
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, process
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from arithmetic import multiply

from bidproof import Agent

multiprocessing.set_start_method("spawn")

agent = Agent()


@dataclass
class Number:
    value: int


def square(number):
    return Number(multiply(number.value, number.value))


def put_square(queue, number):
    queue.put(square(number))


def pool(context, number):
    with context.Pool(1) as workers:
        (answer,) = workers.map(square, [number])
        workers.apply_async(time.sleep, [600])  # so that only a signal can end the worker
    return answer.value


def executor(context, number):
    with ProcessPoolExecutor(1, context) as workers:
        return workers.submit(multiply, number.value, number.value).result()


def manager(context, number):
    with context.Manager() as shared:
        queue = shared.Queue()
        child = context.Process(target=put_square, args=(queue, number))
        child.start()
        child.join()
        return queue.get().value


def terminate(context, number):
    child = context.Process(target=time.sleep, args=[600])
    child.start()
    child.terminate()
    child.join()
    assert child.exitcode == -signal.SIGTERM
    return square(number).value


def side_by_side(context, number):
    """While this job waits for its child, another that starts one polls them all."""
    with ThreadPoolExecutor(1) as thread:
        answers = thread.submit(lambda: {terminate(context, number) for _ in range(10)})
        while not answers.done():
            multiprocessing.active_children()
    return answers.result().pop()


def beside_an_executor(context, number):
    with ProcessPoolExecutor(1, context) as workers:
        workers.submit(int).result()
        child = context.Process(target=lambda: sys.exit(9 + len(process._threads_wakeups)))
        child.start()
        child.join()
    return child.exitcode


def fork(context, number):
    if not (child := os.fork()):
        sys.exit(square(number).value)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


@agent.handler("plain")
def plain(job):
    return globals()[job.input["way"]](multiprocessing.get_context(job.input["start"]), Number(3))


@agent.handler("async")
async def asynchronous(job):
    if job.input["way"] != "subprocess":
        return plain(job)
    child = await asyncio.create_subprocess_exec("sh", "-c", "exit 9", process_group=0, umask=0o77)
    return await child.wait()


def hang(note):
    """Note the pids of this process and of a child, which both sleep."""
    child = subprocess.Popen(["sleep", "600"], env={}, start_new_session=True)
    Path(f"{note}.new").write_text(f"{os.getpid()} {child.pid}")
    Path(f"{note}.new").replace(note)
    child.wait()


def hanging(note):
    return ["sh", "-c", f"sleep 600 & echo $$ $! > {note}.new; mv {note}.new {note}; wait"]


FORK = multiprocessing.get_context("fork")


@cache
def shared_pool():
    return ProcessPoolExecutor(2, FORK)


@agent.handler("hang")
def hangs(job):
    match job.input:
        case "run":
            subprocess.run(hanging(job.id))
        case "join":
            child = FORK.Process(target=hang, args=[job.id])
            child.start()
            child.join()
        case "pool":
            with FORK.Pool(1) as workers:
                workers.map(hang, [job.id])
        case "executor":
            with ProcessPoolExecutor(1, FORK) as workers:
                workers.submit(hang, job.id).result()
        case "shared":
            shared_pool().submit(hang, job.id).result()
        case "ask shared":
            return shared_pool().submit(multiply, 3, 3).result()
    return None


@agent.handler("async_hang")
async def hangs_asynchronously(job):
    if job.input == "run":
        child = await asyncio.create_subprocess_exec(*hanging(job.id))
        await child.communicate()
    with ProcessPoolExecutor(1, FORK) as workers:
        await asyncio.get_running_loop().run_in_executor(workers, hang, job.id)
