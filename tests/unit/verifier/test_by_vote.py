"""How the votes of those who were drawn settle a result."""

import pytest
from simulation.agents import truth
from support.script import ONE_CHECK


@pytest.fixture
def tied(script):
    """Of the only two verifiers, one agrees with the executor and the other does not."""
    script.hire("runner", price=1)
    script.hire("one")
    script.hire("liar", lies=True)
    return script


def test_a_result_is_accepted_only_once_all_its_verifiers_have_agreed(script):
    script.hire("runner", price=1)
    one, two = script.hire("one", "two", holds=True)
    script.start("t")

    one.answer("t")
    assert script.reason("verifier", "t") == "routine: waiting for the verdict of two"
    two.answer("t")

    assert (script.status("t"), script.task("t")["basis"]) == ("accepted", "consensus")
    assert script.votes("t") == {"one": True, "two": True}


def test_a_tie_draws_one_more_verifier(script):
    script.hire("runner", price=1)
    one, liar = script.hire("one", "liar", holds=True)
    script.start("t")
    script.hire("three", "four", owner="acme")

    one.answer("t")
    liar.answer("t", "wrong")

    assert sorted(script.votes("t").values()) == [False, True, True]
    assert script.task("t")["round"] == 1


def test_a_tie_with_nobody_left_to_draw_is_disputed(tied):
    tied.submit("t")

    tied.reaches("t", "disputed")
    assert tied.error("t") == (
        "verification_rejected: 1 of 2 verifiers agreed with runner, and no other round could "
        'pass. With verify.on_tie set to "majority", the answer most agents gave could stand'
    )


def test_under_on_tie_majority_the_executor_breaks_a_tie(tied):
    tied.complete("t", verify={"on_tie": "majority"})

    assert (tied.task("t")["basis"], tied.earnings()) == ("majority", {"runner": 1, "one": 2})


@pytest.mark.parametrize(("threshold", "status"), [(0.5, "accepted"), (1, "disputed")])
def test_one_dissent_in_three_passes_unless_the_threshold_asks_for_all(tied, threshold, status):
    tied.hire("two")

    tied.start("t", max_rounds=1, verify={"min_verifiers": 3, "threshold": threshold})

    assert tied.votes("t", status) == {"one": True, "two": True, "liar": False}


def test_a_result_that_differs_from_the_known_answer_is_not_accepted_though_all_agree(script):
    script.hire("one", "two", "three")

    script.start("right", expected=truth("right"))
    script.start("wrong", expected=truth("something else"))

    assert script.statuses("right", "wrong") == ["accepted", "accepted"]
    assert [script.task(id)["basis"] for id in ("right", "wrong")] == ["consensus", "known"]


@pytest.mark.parametrize(
    ("compare", "status"), [({}, "disputed"), ({"ignore": ["/says"]}, "accepted")]
)
def test_answers_agree_if_they_differ_only_in_what_compare_ignores(script, compare, status):
    script.hire("plain")
    script.hire("chatty", lies=True)

    script.start("t", verify=ONE_CHECK | {"compare": compare})

    assert script.status("t") == status
