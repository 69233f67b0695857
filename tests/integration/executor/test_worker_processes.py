import asyncio
import time

import psutil
import pytest

from bidproof import Failure, Job
from bidproof_executor.handlers.pool import WorkerPool
from bidproof_testing.market import until

CODE = """
import os

from pydantic import BaseModel

from bidproof import Failure


class Answer(BaseModel):
    pid: int


async def work(job):
    print("not part of the answer")
    with job.model_call("tiny"):
        job.tokens += 5
    job.spend += 0.25
    job.progress(0.5, str(os.getpid()))
    (job.out / "note").write_text(str(job.feedback))
    match job.input:
        case "spin":
            sum(range(10**15))
        case "crash":
            os._exit(7)
        case "busy":
            raise Failure("busy", "policy_rejection", retry_after=3)
        case "raise":
            raise KeyError("oops")
        case "set":
            return {1}
    return Answer(pid=os.getpid())
"""


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    file = tmp_path_factory.mktemp("worker") / "work.py"
    file.write_text(CODE)
    return WorkerPool(file, "work")


async def test_a_worker_is_reused_and_reports_all_that_a_handler_can(pool):
    job = Job(input=None, feedback=["again"])

    first = await pool(job)

    assert (job.tokens, job.spend, job.last_progress.fraction) == (5, 0.25, 0.5)
    assert (job.out / "note").read_text() == "['again']"
    assert await pool(Job(input="x" * 3_000_000)) == first


async def test_a_worker_tells_of_its_model_calls_only_if_they_are_wanted(pool):
    wanted, unwanted = Job(input=None, clock=time.monotonic), Job(input=None)
    before = time.monotonic()

    await pool(wanted)
    await pool(unwanted)

    [(began_at, call)] = wanted.model_calls
    assert (call.model, call.tokens, unwanted.model_calls) == ("tiny", 5, [])
    assert before < began_at < time.monotonic()


@pytest.mark.parametrize(
    ("input", "message", "failure_class", "retry_after"),
    [
        ("busy", "busy", "policy_rejection", 3),
        ("raise", "KeyError: 'oops'", "execution_error", None),
        ("set", "not JSON", "invalid_output", None),
        ("crash", "exited with status 7", "execution_error", None),
    ],
)
async def test_a_failure_crosses_over_with_its_class(
    pool, input, message, failure_class, retry_after
):
    job = Job(input=input)
    with pytest.raises(Failure, match=message) as raised:
        await pool(job)

    assert (raised.value.failure_class, raised.value.retry_after) == (failure_class, retry_after)
    assert job.tokens == 5
    assert await pool(Job(input=None))


async def test_stopping_a_job_kills_a_worker_that_is_deep_in_c(pool):
    job = Job(input="spin")
    running = asyncio.create_task(pool(job))
    pid = int((await until(lambda: job.last_progress)).message)

    running.cancel()

    await until(lambda: not psutil.pid_exists(pid))
    assert (await pool(Job(input=None)))["pid"] != pid
