"""Limits, trials, retries and folders, through the commands."""

import csv
import json
import re

import pytest
from support.shortcuts import agent_of, echo, event_types

from bidproof import Failure
from bidproof_verifier.trust import Trust

UNCHECKED = ("--capability", "work", "--verify", '{"method": "none"}')


@pytest.fixture
def bidproof(shell):
    return shell.runs


def lines(ran):
    return [json.loads(line) for line in ran.stdout.splitlines()]


async def test_a_trial_an_edited_file_and_a_renamed_one_share_one_budget(
    market, bidproof, tmp_path
):
    await market.add_agent(echo(price=2), name="ann")
    rows = tmp_path / "rows.json"
    rows.write_text("[1, 2, 3, 4]")
    trial = await bidproof("submit", "rows.json", *UNCHECKED, "--limit", "2", "--budget", "6")
    assert [line["output"] for line in lines(trial)] == [1, 2]
    assert "all 4 would use about 8 credits, 4 runs" in trial.stderr
    assert "more than --budget 6" in trial.stderr

    rows.write_text("[1, 2, 3, 4, 5]")
    stopped = await bidproof("submit", "rows.json", *UNCHECKED, "--wait", status=1)
    assert [line["input"] for line in lines(stopped)] == [1, 2, 3, 4, 5]
    assert sorted(line["status"] for line in lines(stopped)) == ["accepted"] * 3 + ["pending"] * 2
    assert "--budget 6 is kept from before" in stopped.stderr
    assert "with a higher --budget" in stopped.stderr

    rows.rename(tmp_path / "renamed.json")
    done = await bidproof("submit", "renamed.json", *UNCHECKED, "--wait", "--budget", "10")
    assert "3 results reused" in done.stderr
    assert "10 of 10 credits, 5 runs" in done.stderr
    assert [line["spent"] for line in lines(await bidproof("submissions", "--json"))] == [10]
    balances = {row["name"]: row["balance"] for row in lines(await bidproof("accounts", "--json"))}
    assert balances["agent:ann"] == 10


async def test_a_failing_batch_stops_early_and_only_what_failed_is_retried(
    market, bidproof, tmp_path
):
    broken, runs = [True], []

    def handler(job):
        runs.append(job.input)
        if broken and job.input:
            raise Failure("no key")
        return job.input

    await market.add_agent(agent_of(handler))
    (tmp_path / "rows.json").write_text(json.dumps(list(range(100))))
    submit = ("submit", "rows.json", *UNCHECKED, "--max-rounds", "1", "--wait")
    stopped = await bidproof(*submit, status=1)
    assert lines(stopped)[-1]["status"] == "pending"
    assert "--resume, or with --retry-failed" in stopped.stderr

    broken.clear()
    done = await bidproof(*submit, "--retry-failed")
    assert [line["output"] for line in lines(done)] == list(range(100))
    assert runs.count(0) == 1


async def test_a_submission_is_steered_by_name(market, bidproof):
    await market.client.submit("work", id="t", submission="s", verify={"method": "none"})
    submission = market.client.submission("s")
    await bidproof("pause", "s")
    assert (await submission.get()).paused
    await bidproof("resume", "s")
    assert not (await submission.get()).paused

    await bidproof("limit", "s", "--budget", "5", "--max-runs", "7")
    await bidproof("limit", "s", "--budget", "none")
    limits = (await submission.get()).limits
    assert (limits.budget, limits.max_runs) == (None, 7)
    await bidproof("limit", "typo", "--budget", "5", status=2)

    assert "1 cancelled" in (await bidproof("cancel", "--submission", "s")).stdout
    assert "revision 2" in (await bidproof("retry", "t")).stdout
    await bidproof("cancel", "t")
    await bidproof("retry", "--submission", "s", "--status", "cancelled")
    assert "revision 3 begins" in (await bidproof("status", "t")).stdout


async def test_a_folder_is_verified_and_its_result_files_are_saved(market, bidproof, tmp_path):
    def shout(job):
        [path] = job.files.values()
        (job.out / "loud.txt").write_text(path.read_text().upper())
        return {}

    await market.add_agents(agent_of(shout))
    (tmp_path / "in/deep").mkdir(parents=True)
    (tmp_path / "in/deep/a.txt").write_text("one")
    (tmp_path / "in/a.txt").write_text("two")
    submit = ("submit", "in", "--capability", "work", "--out-files")
    ran = await bidproof(*submit, "out")
    assert lines(ran)[0]["output_files"]["loud.txt"]["path"] == "out/a.txt/loud.txt"
    assert (tmp_path / "out/a.txt/loud.txt").read_text() == "TWO"
    assert (tmp_path / "out/deep/a.txt/loud.txt").read_text() == "ONE"
    assert ran.stderr.count("2 (100%)") == 3

    (tmp_path / "linked").mkdir()
    (tmp_path / "linked/a.txt").symlink_to(tmp_path / "in")
    assert "it is a link" in (await bidproof(*submit, "linked", status=1)).stderr
    assert not (tmp_path / "in/loud.txt").exists()


SURE = ("--verify", '{"confidence": 0.9}')


@pytest.mark.parametrize("naming", [(), ("--id-column", "n")])
async def test_known_answers_stay_hidden_and_adding_one_reuses_the_work(
    market, bidproof, tmp_path, naming
):
    seen = []
    await market.add_agents(agent_of(lambda job: seen.append(job.input) or 2 * int(job.input["n"])))
    command = ("submit", "rows.csv", "--capability", "work", "--expected-column", "truth", *naming)
    (tmp_path / "rows.csv").write_text("truth,n\n2,1\n,2\n")
    await bidproof(*command, "--out", "out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
        table = [row[:3] for row in csv.reader(file)]
    assert table == [["truth", "n", "output"], ["2", "1", "2"], ["", "2", "4"]]

    (tmp_path / "rows.csv").write_text("truth,n\n2,1\n5,2\n6,3\n")
    again = await bidproof(*command, "--wait")
    assert [(row["expected"], row["output"]) for row in lines(again)] == [(2, 2), (5, 5), (6, 6)]
    assert "The agents missed 1 known answer, first at " in again.stderr
    assert "1 new, 1 to do again, 1 result reused" in again.stderr
    assert "1 again because their known answer has changed" in again.stderr

    for cell, outcome in (("7", (7, "known")), ("", (4, "consensus"))):
        (tmp_path / "rows.csv").write_text(f"truth,n\n2,1\n{cell},2\n6,3\n")
        _, row, _ = lines(await bidproof(*command, "--wait"))
        assert (row["output"], row["basis"]) == outcome
    assert sorted(input["n"] for input in seen) == sorted("123" * 3)
    assert {key for input in seen for key in input} == {"n"}


async def test_a_known_answer_that_overruled_the_agents_goes_when_its_task_drops_it(
    market, bidproof, tmp_path
):
    await market.add_agents(agent_of(lambda job: "theirs"))
    outcomes = []
    for known in ({"expected": "mine"}, {}):
        (tmp_path / "rows.json").write_text(
            json.dumps([{"capability": "work", "input": 1} | known])
        )
        (row,) = lines(await bidproof("submit", "rows.json", "--wait"))
        outcomes.append((row["output"], row["basis"]))

    assert outcomes == [("mine", "known"), ("theirs", "consensus")]


async def test_results_are_written_only_after_audits_have_corrected_them(
    market, bidproof, tmp_path, monkeypatch
):
    # A random audit of the last row would show its needs to those who are to check them again.
    monkeypatch.setattr(Trust, "wants_audit", lambda *_: False)

    def turncoat(job):
        return -1 if job.input["n"] >= 60 else job.input["n"]

    await market.add_agent(agent_of(turncoat, price=1), name="turncoat")
    await market.add_agents(agent_of(lambda job: job.input["n"], price=50), 4)
    # It earns trust, then its lies stand until the last row, which waits for them, exposes it.
    rows = [
        {"id": f"t{n}", "capability": "work", "input": {"n": n}, "agent": "turncoat"}
        | ({"expected": n} if n < 60 or n == 64 else {})
        for n in range(65)
    ]
    (tmp_path / "first.json").write_text(json.dumps(rows[:60]))
    await bidproof("submit", "first.json", *SURE, "--wait")
    rows[64]["needs"] = [row["id"] for row in rows[60:64]]
    (tmp_path / "then.json").write_text(json.dumps(rows[60:]))
    *results, last = lines(await bidproof("submit", "then.json", *SURE, "--wait"))
    assert [row["output"] for row in results] == [60, 61, 62, 63]
    assert (last["output"], last["flagged"]) == (64, True)
    assert all(row["confidence"] >= 0.9 for row in results)
    assert "corrected" in [type for row in results for type in await event_types(market, row["id"])]
    assert re.search(r"turncoat.*% \([\d.]+% to [\d.]+%\)", (await bidproof("agents")).stdout)
