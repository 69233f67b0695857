"""What follows a result that was outvoted."""

import pytest


@pytest.fixture
def outvoted(script):
    """The cheapest agent lies."""
    script.hire("liar", price=0, lies=True)
    return script


def test_a_verdict_given_in_one_round_counts_in_the_next(outvoted):
    honest = outvoted.hire("one", "two", "three")

    outvoted.complete("t")

    assert list(outvoted.votes("t", "rejected").values()) == [False, False]
    assert list(outvoted.votes("t").values()) == [True, True]
    assert outvoted.task("t")["round"] == 2
    assert max(len(agent.checked) for agent in honest) == 1


def test_a_rejection_in_the_last_round_is_a_dispute(outvoted):
    outvoted.hire("one", "two", "three")

    outvoted.start("t", max_rounds=1)

    assert outvoted.events("t") == ["submitted", "awarded", "delivered", "disputed"]


def test_no_round_is_begun_that_could_not_pass(outvoted):
    outvoted.hire("one", "two", lies=True)

    outvoted.start("t")

    assert (outvoted.status("t"), outvoted.winners("t")) == ("disputed", ["liar"])
    assert outvoted.error("t").endswith("agreed with liar, and no other round could pass")


def test_reviewers_judge_each_rounds_result_anew_and_are_not_drawn_anew(script):
    script.hire("first", "second", review_price=None)
    critic = script.hire("critic", price=None, holds=True)
    script.start("t", verify={"method": "review", "min_verifiers": 1})
    others = script.hire(*"abcdef", price=None)

    critic.answer("t", {"approved": False})

    assert [award.round for award in critic.awards] == [1, 2]
    assert [agent.checked for agent in others] == [[]] * 6
