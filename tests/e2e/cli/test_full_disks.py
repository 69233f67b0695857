"""Each disk that a batch writes to, full for real."""

import asyncio
import os
import re
import shutil
import subprocess
import sys

import pytest
from support.shortcuts import agent_of

from bidproof.errors import SetupError
from bidproof.protocol.limits import KIB, MIB
from bidproof.sheets.results import open_results

WORK = ("--capability", "work", "--verify", '{"method": "none"}')


@pytest.fixture
def disk(tmp_path):
    """A disk of 100 MiB."""
    (disk := tmp_path / "disk").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=100m", "tmpfs", disk]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("mounting a small tmpfs needs root on Linux")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def fill(disk, leaving=0):
    with (disk / "filler").open("wb", buffering=0) as filler:
        taken = filler.write(bytes(shutil.disk_usage(disk).total))  # as much as fits
        filler.truncate(taken - leaving)


def full(disk):
    return f"the disk mounted at {disk} is full"


async def submit(*arguments, environment, **options):
    return await asyncio.to_thread(
        subprocess.run,
        (sys.executable, "-m", "bidproof_cli", "submit", *arguments, *WORK),
        env=os.environ | environment,
        stderr=subprocess.PIPE,
        text=True,
        timeout=60,
        **options,
    )


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl"])
def test_a_full_disk_is_named_and_does_not_cost_the_last_good_results(disk, name):
    (disk / name).write_text("good")
    fill(disk, leaving=8 * KIB)
    with (
        pytest.raises(SetupError, match=re.escape(f"{name}: {full(disk)}")),
        open_results(str(disk / name)) as write,
    ):
        write({"output": "x" * 100 * KIB})
    assert (disk / name).read_text() == "good"
    assert {path.name for path in disk.iterdir()} == {name, "filler"}


def test_results_that_do_not_fit_in_tmpdir_do_not_blame_their_own_disk(disk, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(disk))
    (tmp_path / "out.csv").write_text("good")
    fill(disk)
    with (
        pytest.raises(SetupError, match=f"{re.escape(full(disk))}.* TMPDIR"),
        open_results(str(tmp_path / "out.csv")) as write,
    ):
        write({"output": 1})
    assert (tmp_path / "out.csv").read_text() == "good"


@pytest.mark.parametrize("is_piped", [False, True])
async def test_rows_that_do_not_fit_in_tmpdir_name_its_disk(disk, tmp_path, is_piped):
    rows = "text\n" + f"{'x' * MIB}\n" * 4
    (tmp_path / "rows.csv").write_text(rows)
    fill(disk, leaving=8 * KIB)
    file = "-" if is_piped else tmp_path / "rows.csv"
    ran = await submit(file, environment={"TMPDIR": str(disk)}, input=rows)
    assert ran.returncode == 2
    assert re.fullmatch(f"bidproof: .*{re.escape(full(disk))}.* TMPDIR.*\n", ran.stderr)


async def test_result_files_and_standard_output_name_their_full_disk(market, disk):
    await market.add_agent(agent_of(lambda job: (job.out / "a.txt").write_text("text")))
    fill(disk)
    given = {"environment": market.environment, "input": "[1]"}
    ran = await submit("-", "--out-files", disk / "files", **given)
    assert re.search(f"cannot save files in .*{re.escape(full(disk))}", ran.stderr)
    with (disk / "out.jsonl").open("w") as out:
        ran = await submit("-", "--wait", stdout=out, **given)
    assert f"standard output: {full(disk)}" in ran.stderr
    assert (ran.returncode, "Traceback" in ran.stderr) == (1, False)


def test_a_run_stops_when_the_state_folders_disk_fills_and_keeps_its_results(user, disk):
    def run():
        command = ("run", "rows.jsonl", "--agents", "doubler.py", "--copies", "1", *WORK)
        options = ("--capability", "double", "--out", "out.jsonl")
        return user.bidproof(*command, *options, BIDPROOF_DIR=str(disk / "state"))

    user.write_rows("rows.jsonl", [{"n": 1}, {"n": 2, "gate": "open"}])
    user.write("out.jsonl", "good")
    stalled = run()
    stalled.until(lambda: 2 in user.runs())
    fill(disk)
    assert full(disk) in stalled.exits(2).stderr
    assert full(disk) in run().exits(2).stderr
    assert (user.folder / "out.jsonl").read_text() == "good"
