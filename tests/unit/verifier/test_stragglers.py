"""A slow verifier holds up no task, and speed buys no vote."""

import pytest
from support.script import ONE_CHECK


@pytest.fixture
def slow(script):
    """One of the two verifiers of `t`. The other has agreed."""
    script.hire("runner", price=1)
    script.hire("quick")
    slow = script.hire("slow", holds=True)
    script.submit("t")
    script.until(lambda: slow.holding)
    return slow


def test_a_result_that_would_pass_whatever_a_late_verifier_says_does_not_wait(script, slow):
    script.hire("spare")

    assert script.reaches("t", "accepted") < 1
    assert (script.votes("t"), slow.cancelled) == ({"quick": True, "spare": True}, ["t"])


def test_a_late_verifier_keeps_its_vote_where_it_could_change_the_outcome(script, slow):
    spare = script.hire("spare", lies=True)
    script.wait(5)
    assert (script.status("t"), spare.checked, slow.cancelled) == ("verifying", ["t"], [])

    slow.answer("t")

    assert script.votes("t") == {"quick": True, "slow": True, "spare": False}


def test_a_verifier_that_hangs_for_30_s_and_ten_times_the_usual_is_replaced(script):
    script.hire("runner", price=1)
    hung = script.hire("hung")
    script.complete("usual", verify=ONE_CHECK)
    hung.holds = True
    script.start("t", verify=ONE_CHECK)

    script.hire("spare")

    assert script.reaches("t", "accepted") == pytest.approx(29.5, abs=0.5)
    assert (script.votes("t"), hung.cancelled) == ({"spare": True}, ["t"])


def test_a_verifier_that_is_overtaken_three_times_is_not_asked_while_the_others_agree(script, slow):
    script.hire("spare")

    script.complete(*"abcdefghijkl")

    assert len(slow.checked) == 3
