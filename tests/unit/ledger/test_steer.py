"""Pauses, cancels and retries."""

from support.script import UNCHECKED


def test_a_pause_lets_runs_finish_and_starts_none_until_the_resume(script):
    agent = script.hire("agent", slots=1, holds=True)
    script.start("running", "waiting", verify=UNCHECKED)

    script.steer("pause")
    script.settle()
    agent.answer("running")
    assert script.statuses("running", "waiting") == ["accepted", "pending"]

    script.steer("resume")
    script.settle()
    assert agent.holding == ["waiting"]


def test_cancelling_a_submission_ends_its_open_tasks_and_no_others(script):
    script.hire("agent")
    script.complete("done", verify=UNCHECKED)
    script.submit("open")
    script.submit("blocked", needs=["open"])
    script.submit("other", submission="elsewhere", pool="empty")

    script.steer("cancel")
    script.settle()

    statuses = script.statuses("done", "open", "blocked", "other")
    assert statuses == ["accepted", "cancelled", "cancelled", "pending"]


def test_retrying_a_submission_gives_its_failed_tasks_a_new_revision_from_round_one(script):
    agent = script.hire("agent", fails=True)
    script.submit("failed", max_rounds=2, verify=UNCHECKED)
    script.submit("cancelled", pool="empty")
    script.do("cancel", id="cancelled")
    script.reaches("failed", "failed")
    agent.fails = False

    script.steer("retry")

    script.reaches("failed", "accepted")
    assert (script.task("failed")["revision"], script.task("failed")["round"]) == (2, 1)
    assert script.status("cancelled") == "cancelled"


def test_a_retry_that_is_repeated_makes_one_revision(script):
    script.submit("t")
    for _ in range(2):
        script.do("cancel", id="t")
        reply = script.do("retry", id="t", revision=1)

    assert (reply.revision, reply.status) == (2, "cancelled")


def test_an_accepted_task_cannot_be_retried(script):
    script.hire("agent")
    script.complete("t", verify=UNCHECKED)

    refusal = script.refusal("retry", id="t", revision=1)

    assert refusal == "conflict: 't' is accepted, so there is nothing to retry"
