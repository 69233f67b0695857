"""A task that waits says why."""

import pytest


@pytest.mark.parametrize(
    ("terms", "reason"),
    [
        ({"capability": "paint"}, "no agent that offers paint is online"),
        ({"agent": "other"}, "no online agent for work is named other"),
        ({"pool": "vetted"}, "no online agent for work is in the pool vetted"),
        ({"min_score": 0.9}, "no online agent for work has the min_score of 0.9"),
        ({"max_price": 1}, "the cheapest agent for work asks 2, and max_price is 1"),
    ],
)
def test_a_task_that_nobody_may_win_names_the_term_that_is_unmet(script, terms, reason):
    script.hire("agent", score=0.5)

    script.start("t", **terms)

    assert script.reason("auctioneer", "t") == f"stuck: {reason}"


def test_a_task_that_waits_for_a_slot_is_not_stuck(script):
    script.hire("agent", slots=1, holds=True)

    script.start("held", "t")

    assert script.reason("auctioneer", "t") == (
        "routine: waiting for a free slot at an agent for work (1 online)"
    )
