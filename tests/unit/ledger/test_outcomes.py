"""The ways in which a task leaves the market."""

from datetime import UTC, datetime

import pytest
from support.script import ONE_CHECK, UNCHECKED, task


def test_a_cancel_stops_the_run_and_nobody_is_paid(script):
    agent = script.hire("agent", holds=True)
    script.start("t", verify=UNCHECKED)

    assert script.do("cancel", id="t").won
    script.settle()

    assert agent.cancelled == ["t"]
    assert agent.answer("t").error.code == "conflict"
    assert (script.events("t"), script.earnings()) == (["submitted", "awarded", "cancelled"], {})


def test_a_cancel_stops_the_checks(script):
    script.hire("runner", price=1)
    checker = script.hire("checker", holds=True)
    script.start("t", verify=ONE_CHECK)

    script.do("cancel", id="t")
    script.settle()

    assert (checker.cancelled, script.earnings()) == (["t"], {})


def test_a_cancel_that_comes_after_the_acceptance_loses(script):
    script.hire("agent")
    script.complete("t", verify=UNCHECKED)

    reply = script.do("cancel", id="t")

    assert (reply.won, reply.status, script.earnings()) == (False, "accepted", {"agent": 2})


def test_a_task_fails_at_its_deadline_even_across_a_restart(script):
    agent = script.hire("agent", holds=True)
    script.submit("t", deadline=datetime.fromtimestamp(script.now + 5, UTC).isoformat())
    script.restart("ledger")

    assert script.reaches("t", "failed") == pytest.approx(5, abs=0.3)
    script.settle()

    assert script.error("t") == "timeout: its deadline passed while it was running"
    assert agent.cancelled == ["t"]


def test_stop_early_pauses_a_submission_once_26_of_its_first_50_tasks_have_failed(script):
    script.steer("limit", limits={"stop_early": True})
    past = datetime.fromtimestamp(script.now - 1, UTC).isoformat()
    script.submit(*(f"t{number}" for number in range(25)), deadline=past)
    assert script.submission()["paused"] is None

    script.submit("one-more", deadline=past)

    assert script.submission()["paused"].startswith("paused, since 26 of its first 50 tasks failed")


def test_stop_early_watches_later_tasks_too_and_a_resume_gets_past_the_stretch(script):
    script.steer("limit", limits={"stop_early": True})
    past = script.after(-1)
    script.submit(*(f"fine{number}" for number in range(60)))
    script.submit(*(f"t{number}" for number in range(26)), deadline=past)
    assert "26 of its latest 50 tasks failed" in script.submission()["paused"]

    script.steer("resume")
    script.submit(*(f"more{number}" for number in range(30)), deadline=past)

    assert script.submission()["paused"] is None


def test_scattered_failures_that_end_together_do_not_stop_a_submission(script):
    script.steer("limit", limits={"stop_early": True})
    late = {"deadline": script.after(1)}
    script.do("submit", tasks=[task(f"t{n}", **({} if n % 3 else late)) for n in range(90)])

    script.reaches("t87", "failed")

    assert script.submission()["paused"] is None


def test_a_task_cancelled_between_rounds_leaves_no_answer_to_its_next_revision(script):
    script.hire("liar", lies=1)
    script.submit("t")
    script.reaches("t", "verifying")
    script.steer("pause")
    script.hire("one", "two", "three")
    script.reaches("t", "pending")
    assert script.rows("verifier", "answers")

    script.do("cancel", id="t")

    script.until(lambda: not script.rows("verifier", "answers"))
