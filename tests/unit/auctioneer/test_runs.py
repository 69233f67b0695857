"""A run, from its award to its result or its loss."""

import pytest
from support.script import UNCHECKED


@pytest.fixture
def runner(script):
    """An agent that holds `t`, which has one round and 20 s."""
    runner = script.hire("runner", holds=True)
    script.start("t", max_rounds=1, timeout=20, output_schema={"type": "object"}, verify=UNCHECKED)
    return runner


def test_a_result_counts_once(script, runner):
    assert runner.answer("t").ok

    assert runner.answer("t").error.code == "conflict"
    assert script.earnings() == {"runner": 2}


@pytest.mark.parametrize(
    ("fault", "message"),
    [({"round": 2}, "differs from its award in round"), ({"output": [1]}, "object")],
)
def test_a_result_that_breaks_its_award_or_its_schema_loses_the_round(
    script, runner, fault, message
):
    refusal = runner.answer("t", **fault)

    assert message in refusal.error.message
    assert script.error("t") == f"invalid_output: {refusal.error.message}"
    assert script.earnings() == {}


def test_an_agent_that_goes_silent_loses_its_run_when_the_lease_ends(script, runner):
    runner.restart(downtime=600)

    assert script.reaches("t", "failed") == pytest.approx(10, abs=0.5)
    assert script.error("t") == "timeout: runner went silent while it held the work"
    assert runner.answer("t").error.code == "conflict"


def test_an_agent_that_restarts_loses_its_run_with_its_first_heartbeat(script, runner):
    runner.restart(downtime=0)

    assert script.reaches("t", "failed") < 2
    assert script.error("t") == "timeout: runner restarted while it held the work"


def test_heartbeats_keep_a_run_until_a_lease_past_its_timeout(script, runner):
    assert script.reaches("t", "failed") == pytest.approx(30, abs=0.5)
    assert script.error("t") == "timeout: runner ran past the timeout of 20 s"
    assert runner.cancelled == ["t"]


def test_an_outage_of_the_auctioneer_costs_an_agent_nothing(script, runner):
    script.restart("auctioneer", downtime=15)
    script.wait(16)

    assert runner.answer("t").ok
    assert script.events("t") == ["submitted", "awarded", "delivered", "accepted"]


def test_an_award_is_repeated_until_a_heartbeat_shows_it(script):
    agent = script.hire("agent")
    agent.is_deaf = True
    script.start("t", verify=UNCHECKED)
    assert (script.status("t"), agent.ran) == ("running", [])

    agent.is_deaf = False

    assert script.reaches("t", "accepted") < 2
    assert script.winners("t") == ["agent"]


def test_runs_that_went_down_together_keep_their_rounds_as_either_may_be_the_cause(script, runner):
    script.start("other", max_rounds=1, verify=UNCHECKED)
    runner.holds = False

    runner.restart(downtime=0)

    script.until(lambda: script.statuses("t", "other") == ["accepted", "accepted"])
    for id in ("t", "other"):
        assert script.events(id)[1:4] == ["awarded", "interrupted", "awarded"]
