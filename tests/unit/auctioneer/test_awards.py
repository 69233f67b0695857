"""Who may have a task, and which of them gets it."""

import pytest
from support.script import ONE_CHECK, UNCHECKED


def expected_costs(script, id):
    (award,) = script.details(id, "awarded")
    return [(bid["agent"], bid["expected_cost"]) for bid in award["bids"]]


def test_the_lowest_expected_cost_wins_and_counts_the_checks_at_their_median_price(script):
    for name, price in {"dear": 9, "cheap": 1, "middle": 2}.items():
        script.hire(name, price=price)

    script.complete("t")

    assert script.winners("t") == ["cheap"]
    assert expected_costs(script, "t") == [("cheap", 6), ("middle", 7), ("dear", 14)]


def test_a_low_price_loses_if_its_agent_is_weak_or_slow(script):
    script.hire("weak", price=1, score=0.25)
    script.hire("slow", price=1, seconds=30)
    script.hire("sound", price=3)

    script.complete("t", verify=UNCHECKED)

    assert expected_costs(script, "t") == [("sound", 4), ("slow", 5), ("weak", 8)]


def test_equal_bids_go_to_the_least_busy_agent(script):
    script.hire("busy", holds=True)
    script.start("held", verify=UNCHECKED)
    script.hire("free")

    script.complete("a", "b", verify=UNCHECKED)

    assert script.winners("held", "a", "b") == ["busy", "free", "free"]


def test_equal_agents_that_are_idle_take_turns(script):
    script.hire("one", "two")

    script.complete(*"abcd", verify=UNCHECKED)

    assert script.winners(*"abcd") == ["one", "two", "one", "two"]


def test_a_tasks_history_keeps_the_best_eight_bids(script):
    for price in range(10, 0, -1):
        script.hire(f"asks-{price}", price=price)

    script.complete("t", verify=UNCHECKED)

    (award,) = script.details("t", "awarded")
    assert award["bidders"] == 10
    assert [bid["price"] for bid in award["bids"]] == [1, 2, 3, 4, 5, 6, 7, 8]


@pytest.mark.parametrize("terms", [{"agent": "chosen"}, {"pool": "vetted"}, {"min_score": 0.95}])
def test_only_an_agent_that_meets_a_tasks_terms_may_win_it(script, terms):
    script.hire("cheap", price=0, score=0.9)
    script.hire("chosen", price=5, pools=["vetted"])

    script.complete("t", verify=UNCHECKED, **terms)

    assert expected_costs(script, "t") == [("chosen", 6)]


def test_an_agent_that_gave_a_task_back_is_passed_over_while_another_can_do_it(script):
    cheap = script.hire("cheap", price=0, holds=True)
    script.hire("dear", price=50)
    script.start("t", verify=UNCHECKED)

    cheap.fail("t", retry_after=0)

    assert script.winners("t") == ["cheap", "dear"]
    assert script.earnings() == {"dear": 50}


def test_an_agent_that_asks_for_time_gets_the_task_again_only_after_it(script):
    only = script.hire("only", holds=True)
    script.start("t", verify=UNCHECKED)

    only.fail("t", retry_after=5)

    assert script.until(lambda: only.holding) == pytest.approx(5, abs=0.5)
    assert [award.round for award in only.awards] == [1, 1]


@pytest.mark.parametrize(("budget", "winners"), [(7, []), (8, ["runner"])])
def test_an_award_needs_a_budget_that_covers_the_dearest_verifier(script, budget, winners):
    for name, price in {"runner": 1, "cheap": 2, "dear": 7}.items():
        script.hire(name, price=price)
    script.steer("limit", limits={"budget": budget})

    script.start("t", verify=ONE_CHECK)

    assert script.winners("t") == winners
