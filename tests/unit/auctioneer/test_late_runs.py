"""A run that is far slower than its like is shared with a second agent."""

import pytest
from support.script import UNCHECKED


def hang_after(script, quick_runs):
    """Returns an agent that hangs on `t` after some quick runs, and a dearer one with room."""
    first, second = script.hire("first", price=1), script.hire("second", price=3, holds=True)
    script.complete(*(f"quick-{number}" for number in range(quick_runs)), verify=UNCHECKED)
    first.holds = True
    script.start("t", verify=UNCHECKED)
    return first, second


@pytest.mark.parametrize(
    ("quicker", "earnings"), [("first", {"first": 4}), ("second", {"first": 3, "second": 3})]
)
def test_a_late_run_is_doubled_after_1_s_and_only_the_first_result_is_paid(
    script, quicker, earnings
):
    first, second = hang_after(script, quick_runs=3)
    assert script.until(lambda: second.holding) == pytest.approx(0.85, abs=0.2)
    winner, loser = (first, second) if quicker == "first" else (second, first)

    winner.answer("t")

    assert script.events("t") == ["submitted", "awarded", "doubled", "delivered", "accepted"]
    assert (script.task("t")["agent"], loser.cancelled) == (quicker, ["t"])
    assert script.earnings() == earnings


def test_if_one_of_two_runs_fails_the_other_goes_on_in_the_same_round(script):
    first, second = hang_after(script, quick_runs=3)
    script.until(lambda: second.holding)

    first.fail("t")
    second.answer("t")

    assert script.events("t") == ["submitted", "awarded", "doubled", "delivered", "accepted"]


def test_no_run_is_late_before_three_others_have_ended(script):
    _, second = hang_after(script, quick_runs=2)

    script.wait(5)

    assert (script.status("t"), second.ran) == ("running", [])


@pytest.mark.parametrize(("max_runs", "doubled"), [(4, []), (5, ["t"])])
def test_a_run_is_doubled_only_if_max_runs_covers_one_more(script, max_runs, doubled):
    script.steer("limit", limits={"max_runs": max_runs})
    _, second = hang_after(script, quick_runs=3)

    script.wait(3)

    assert (script.status("t"), second.ran) == ("running", doubled)


def test_an_agent_that_is_cheap_and_always_slow_is_doubled_only_at_twice_its_own_time(script):
    slow, dear = script.hire("slow", price=1, holds=True), script.hire("dear", price=3)
    script.complete(*"abc", agent="dear", verify=UNCHECKED)
    script.submit("usual", agent="slow", verify=UNCHECKED)
    script.wait(3)
    slow.answer("usual")

    script.submit("t", verify=UNCHECKED)

    assert script.until(lambda: "t" in dear.ran) == pytest.approx(6, abs=0.4)


def test_an_agent_that_gave_the_task_back_doubles_it_if_no_other_can(script):
    first, second = hang_after(script, quick_runs=3)

    first.fail("t", retry_after=0.1)
    second.fail("t", retry_after=0.1)

    script.until(lambda: "doubled" in script.events("t"))
    assert first.holding == second.holding == ["t"]


def test_a_run_is_doubled_among_the_others_once_the_favoured_agent_has_failed(script):
    favoured, others = script.hire("favoured", price=1), script.hire("b", "c", holds=True)
    script.complete(*"xyz", verify=UNCHECKED, reuse={})
    favoured.holds = True
    script.start("t", verify=UNCHECKED, reuse={"row": "x", "replaces": "x"})

    favoured.fail("t")

    script.until(lambda: "doubled" in script.events("t"))
    assert [agent.holding for agent in (favoured, *others)] == [[], ["t"], ["t"]]


def test_an_agent_whose_last_slot_is_taken_is_no_longer_a_bidder(script):
    cheap = script.hire("cheap", price=1)
    spares = script.hire("a", "b", "c", slots=1, holds=True)
    script.complete(*"xyz", verify=UNCHECKED)
    cheap.holds = True

    script.start("t1", "t2", "t3", verify=UNCHECKED)

    script.until(lambda: all(agent.holding for agent in spares))
    script.settle()
    counts = [script.details(id, "doubled")[0]["bidders"] for id in ("t1", "t2", "t3")]
    assert sorted(counts) == [1, 2, 3]
