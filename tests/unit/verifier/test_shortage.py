"""How a result waits for the verifiers that it lacks."""

import pytest


def test_a_result_that_lacks_verifiers_says_so_and_waits_past_the_wait_for_them(script):
    script.hire("runner", price=1)
    script.hire("one")
    script.start("t", verify={"wait": 2})

    script.wait(5)
    assert script.reason("verifier", "t") == (
        "stuck: needs 2 independent verifiers for work, 1 is online"
    )

    script.hire("two")
    script.reaches("t", "accepted")
    assert script.votes("t") == {"one": True, "two": True}


def test_under_on_dispute_fail_a_lack_of_verifiers_fails_the_task_after_the_wait(script):
    script.hire("runner")

    script.submit("t", verify={"wait": 3, "on_dispute": "fail"})

    assert script.reaches("t", "failed") == pytest.approx(3, abs=0.4)
    assert script.error("t") == (
        "timeout: needs 2 independent verifiers for work, 0 are online; no other came within 3 s"
    )


def test_the_wait_begins_anew_after_an_outage_of_the_verifier(script):
    script.hire("runner")
    script.start("t", verify={"wait": 5, "on_dispute": "fail"})

    script.restart("verifier", downtime=10)

    # The outage, up to a heartbeat to hear who is online, and the whole wait.
    assert 15 <= script.reaches("t", "failed") <= 17.5
