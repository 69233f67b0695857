"""A tie waits for an agent that fell silent, and not for one that took leave."""

import pytest


@pytest.fixture
def third(script):
    """The one verifier that could break the tie between the other two."""
    script.hire("runner", price=1)
    script.hire("one")
    script.hire("liar", lies=True)
    return script.hire("third")


def test_a_tie_waits_for_an_agent_that_fell_silent(script, third):
    third.restart(downtime=12)
    script.wait(8)

    script.start("t")

    assert script.reason("verifier", "t") == (
        "stuck: its answers do not settle it; waiting for third to come back"
    )
    script.reaches("t", "accepted")
    assert script.votes("t") == {"one": True, "liar": False, "third": True}


def test_an_agent_that_fell_silent_is_expected_back_for_100_s(script, third):
    third.restart(downtime=600)
    script.wait(8)
    script.start("t")

    script.wait(90)
    assert script.status("t") == "verifying"

    assert script.reaches("t", "disputed") < 3


def test_a_tie_does_not_wait_for_an_agent_that_took_leave(script, third):
    third.leave()
    third.restart(downtime=600)
    script.wait(8)

    script.start("t")

    assert script.status("t") == "disputed"
