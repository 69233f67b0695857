"""A check, from its request to its verdict or its loss."""

import pytest
from support.script import ONE_CHECK, REVIEWED


@pytest.fixture
def checker(script):
    """The only agent that can verify. It holds its work."""
    script.hire("runner", price=1)
    return script.hire("checker", holds=True)


def test_a_verifier_cannot_vote_twice_or_change_its_verdict(script, checker):
    script.start("t")
    assert checker.answer("t").ok

    assert checker.answer("t", "another").error.code == "conflict"

    script.hire("second")
    script.reaches("t", "accepted")
    assert script.votes("t") == {"checker": True, "second": True}


def test_a_review_of_another_result_is_no_vote(script, checker):
    script.start("t", verify=REVIEWED)

    refusal = checker.answer("t", result_hash="0" * 64)

    assert refusal.error.message == "the review differs from its request in result_hash"
    assert script.status("t") == "verifying"


def test_a_verifier_that_asks_for_time_keeps_its_seat(script, checker):
    script.start("t", verify=ONE_CHECK)
    other = script.hire("other")
    checker.holds = False

    checker.fail("t", retry_after=3)

    assert script.reaches("t", "accepted") == pytest.approx(3, abs=0.5)
    assert (script.votes("t"), other.checked) == ({"checker": True}, [])


def test_a_restart_keeps_the_verdicts_that_are_in_and_the_checks_under_way(script, checker):
    quick = script.hire("quick")
    script.start("t")

    script.restart("verifier")
    checker.answer("t")

    assert script.votes("t") == {"checker": True, "quick": True}
    assert (checker.checked, quick.checked) == (["t"], ["t"])
