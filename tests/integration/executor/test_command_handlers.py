import asyncio
import json
import os
import sys

import psutil
import pytest
from support.paths import ROOT

from bidproof import Failure, Job, NeededResult
from bidproof_executor.handlers.command import CommandHandler, CommandReviewer
from bidproof_executor.handlers.program import Program
from bidproof_testing.market import until


@pytest.fixture
def job():
    job = Job(input={"text": "$(id); é"})
    yield job
    job.scratch.cleanup()


@pytest.fixture
def program(tmp_path):
    def script(text, *arguments, env=None, pass_env=()):
        (tmp_path / "script.sh").write_text(text)
        return Program(["sh", "script.sh", *arguments], tmp_path, env or {}, pass_env)

    return script


async def test_input_goes_in_and_output_comes_out_as_json_of_any_size(program, job):
    job.input["long"] = "x" * 3_000_000
    assert await CommandHandler(program("cat"))(job) == job.input
    assert await CommandHandler(program("echo 1"))(job) == 1


async def test_a_command_sees_only_the_variables_that_its_table_names(job, tmp_path, monkeypatch):
    for name in ("BIDPROOF_CREDS", "API_KEY", "SHARED"):
        monkeypatch.setenv(name, "from the agent")
    code = "import json, os, sys; print(json.dumps([dict(os.environ), os.getcwd(), sys.argv[1]]))"
    argv = [sys.executable, "-c", code, "$SHARED *"]

    seen, cwd, word = await CommandHandler(Program(argv, tmp_path, {"A": "b"}, ["SHARED"]))(job)

    assert [name for name in seen if seen[name] == "from the agent"] == ["SHARED"]
    assert (seen["A"], seen["PATH"]) == ("b", os.environ["PATH"])
    assert (cwd, word) == (str(job.folder.resolve()), "$SHARED *")


async def test_a_command_learns_of_feedback_and_needs(program, job):
    lineage = {"id": "a", "result_hash": "h", "capability": "c", "agent": "x", "round": 1}
    job.needs = [NeededResult(**lineage, basis="consensus", output=7, paths={"f": job.out / "f"})]
    job.feedback = ["too short"]

    told = await CommandHandler(program('cat "$BIDPROOF_JOB"'))(job)

    assert told["feedback"] == ["too short"]
    assert (told["needs"][0]["output"], told["needs"][0]["paths"]) == (7, {"f": f"{job.out}/f"})


async def test_a_command_that_makes_files_need_print_nothing(program, job, tmp_path):
    (tmp_path / "out").mkdir()
    assert await CommandHandler(program('echo hi > "$1/a"', "out"))(job) is None
    assert (job.out / "a").read_text() == "hi\n"


@pytest.mark.parametrize(
    ("script", "failure_class", "message"),
    [
        ("echo 1; seq 200000 >&2; exit 3", "execution_error", r"(?s)status 3: .*200000$"),
        ("kill -9 $$", "execution_error", "signal 9"),
        ("echo hello", "invalid_output", "did not print one JSON value"),
        ("printf '\"\\377\"'", "invalid_output", "did not print one JSON value"),
        ("true", "invalid_output", "did not print one JSON value"),
        ("yes", "invalid_output", "printed more than 4 MiB"),
    ],
)
async def test_a_command_that_goes_wrong_says_how(program, job, script, failure_class, message):
    with pytest.raises(Failure, match=message) as raised:
        await CommandHandler(program(script))(job)
    assert raised.value.failure_class == failure_class
    assert len(str(raised.value)) < 2000


async def test_a_program_that_cannot_be_run_says_why(job, tmp_path):
    (tmp_path / "noise").write_bytes(b"\0")
    (tmp_path / "noise").chmod(0o700)
    with pytest.raises(Failure, match="Exec format error"):
        await CommandHandler(Program(["./noise"], tmp_path, {}, []))(job)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux hands orphans to a keeper")
@pytest.mark.parametrize("ending", ["echo 1", "sleep 600"], ids=["exits", "is stopped"])
@pytest.mark.parametrize("escape", ["timeout 600", "setsid", "setsid -f env -i timeout 600"])
async def test_a_descendant_that_leaves_the_group_ends_with_the_job(
    program, job, tmp_path, escape, ending
):
    noted = tmp_path / "pid"
    script = (
        f"{escape} sh -c 'echo $$ > new; mv new {noted}; exec sleep 600' &\n"
        f"until [ -e {noted} ]; do sleep 0.01; done; {ending}"
    )
    running = asyncio.create_task(CommandHandler(program(script))(job))
    await until(noted.exists)

    if ending == "echo 1":
        assert await running == 1
    running.cancel()

    await until(lambda: not psutil.pid_exists(int(noted.read_text())))


@pytest.mark.parametrize(("status", "approved"), [(0, True), (1, False)])
async def test_a_reviewers_exit_status_is_its_verdict(program, job, status, approved):
    job.result = {"n": 1}
    reviewer = CommandReviewer(program(f'cat "$BIDPROOF_RESULT" >&2; exit {status}'))

    review = await reviewer(job)

    assert (review.approved, json.loads(review.evidence)) == (approved, job.result)


@pytest.mark.parametrize("script", ["exit 2", "no-such-program", "kill -9 $$"])
async def test_a_reviewer_that_ends_otherwise_has_not_voted(program, job, script):
    with pytest.raises(Failure):
        await CommandReviewer(program(script))(job)


@pytest.mark.parametrize(("result", "evidence"), [([1, 2], "1 passed"), ([2, 1], "1 failed")])
async def test_the_manuals_pytest_suite_is_a_reviewer(job, tmp_path, result, evidence):
    manual = (ROOT / "docs/guides/toml.md").read_text()
    (tmp_path / "checks").mkdir()
    (tmp_path / "checks/test_sorted.py").write_text(manual.split("```python")[1].split("```")[0])
    argv = [sys.executable, "-m", "pytest", "-q", "checks"]
    job.result = result

    suite = Program(argv, tmp_path, {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}, [])
    review = await CommandReviewer(suite)(job)

    assert review.approved == (result == [1, 2])
    assert evidence in review.evidence
