"""A verifier that fails has not voted."""

import pytest
from support.script import ONE_CHECK


@pytest.mark.parametrize("how", ["reports an error", "goes silent"])
def test_a_verifier_that_fails_is_replaced_at_no_cost_to_the_executor(script, how):
    script.hire("runner", price=1)
    broken = script.hire("broken", holds=True)
    script.start("t", verify=ONE_CHECK)
    script.hire("sound")

    broken.fail("t") if how == "reports an error" else broken.restart(downtime=600)

    script.reaches("t", "accepted")
    assert (script.votes("t"), script.task("t")["round"]) == ({"sound": True}, 1)
    assert (broken.checked, script.earnings()) == (["t"], {"runner": 1, "sound": 2})


def test_a_task_that_breaks_its_only_verifier_four_times_is_disputed_after_the_wait(script):
    script.hire("runner", price=1)
    broken = script.hire("broken", fails=True)

    script.submit("t", verify=ONE_CHECK | {"wait": 5})

    # Pauses of 0.5, 1 and 2 s, and then the wait.
    assert script.reaches("t", "disputed") == pytest.approx(8.5, abs=1.2)
    assert broken.checked == ["t"] * 4
    assert script.error("t") == (
        "timeout: needs 1 independent verifier for work, 0 are online "
        "(broken failed: it broke); no other came within 5 s"
    )


def test_a_verifier_that_fails_three_tasks_is_drawn_last_until_its_trial(script):
    script.hire("runner", price=1)
    broken = script.hire("broken", holds=True)
    script.start(*"abc", verify=ONE_CHECK)
    script.hire("sound")
    for id in "abc":
        broken.fail(id)
    broken.holds = False

    script.complete(*"defghijk", verify=ONE_CHECK)
    assert broken.checked == ["a", "b", "c"]

    script.wait(10)
    script.complete(*"lmnopqrs", verify=ONE_CHECK)
    assert "broken" in script.earnings()
