"""A budget bounds the work, though disputed and failed tasks pay nobody."""

import pytest
from simulation.agents import lie, truth
from support.script import ONE_CHECK, REVIEWED

TASKS = [f"t{number}" for number in range(20)]


def run_out(script, budget, **terms):
    script.steer("limit", limits={"budget": budget})
    script.submit(*TASKS, **terms)
    script.until(lambda: script.view().stopped)
    script.wait(5)
    return script.view()


def test_disputes_keep_their_credits_and_the_reason_says_what_to_do(script):
    script.hire("one", "two", "three", price=1, lies=True)

    view = run_out(script, 10)

    assert (view.runs, view.spent, view.reserved, view.counts["disputed"]) == (9, 0, 9, 3)
    assert view.stopped == (
        "the budget of 10 credits covers no more (0 spent, 9 reserved for 3 disputed tasks); "
        "raise it, or decide or cancel what is disputed, to go on"
    )


@pytest.mark.parametrize("trouble", ["dispute", "failure", "rejection"])
def test_tasks_that_fail_do_not_free_their_credits_for_endless_others(script, trouble):
    script.hire("one", "two", "three", price=1, lies=True, fails=trouble == "failure")
    verify = {"on_dispute": "fail"} | (REVIEWED if trouble == "rejection" else {})

    view = run_out(script, 10, verify=verify)

    assert view.runs <= 20
    assert view.counts["pending"] >= 15


def test_a_retry_frees_what_failed_tasks_held(script):
    agent = script.hire("agent", price=1, fails=True)
    view = run_out(script, 10, verify={"method": "none"}, max_rounds=2)
    assert "asked for work on tasks that failed); raise it, or retry" in view.stopped

    agent.fails = False
    script.steer("retry")

    script.until(lambda: script.view().counts == {"accepted": 10, "pending": 10})
    assert (script.view().spent, script.view().wasted) == (10, 0)


def test_a_few_failures_leave_the_whole_budget_for_the_other_tasks(script):
    agent = script.hire("agent", price=1, fails=True)
    script.steer("limit", limits={"budget": 20})
    script.submit("broken", verify={"method": "none"})
    script.reaches("broken", "failed")
    agent.fails = False

    script.submit(*TASKS, verify={"method": "none"})

    script.until(lambda: script.view().spent == 20)


@pytest.mark.parametrize("way_out", ["decision", "cancel", "supersede", "retry", "deadline"])
def test_a_task_that_leaves_its_dispute_frees_its_reservation(script, way_out):
    _, liar = script.hire("honest"), script.hire("liar", lies=True)
    script.steer("limit", limits={"budget": 100})
    deadline = script.after(60) if way_out == "deadline" else None
    script.start("t", agent="honest", verify=ONE_CHECK, deadline=deadline)
    assert script.view().reserved_for_disputes == 4
    liar.lies = False

    match way_out:
        case "decision":
            script.decide("t", option_id="fail")
        case "cancel":
            script.do("cancel", id="t")
        case "supersede":
            script.do("supersede", ids=["t"])
        case "retry":
            script.do("retry", id="t", revision=1)

    script.until(lambda: script.status("t") in ("accepted", "failed", "cancelled"))
    assert (script.view().reserved, script.view().reserved_for_disputes) == (0, 0)


def test_no_check_begins_that_would_make_a_decision_too_dear(script):
    script.hire("cheap", price=1)
    dear = script.hire("one", "two", "three", price=5, holds=True)
    script.steer("limit", limits={"budget": 11})
    script.start("t", agent="cheap", verify={"threshold": 0.5})
    for agent in [agent for agent in dear if agent.holding]:
        agent.answer("t", lie("t", "both"))
    script.wait(2)

    view = script.view()
    assert view.spent + view.reserved <= 11
    assert sum(len(agent.awards) for agent in dear) == 2


def agreement(script):
    return {name: (share.agreed, share.answers) for name, share in script.view().agents.items()}


@pytest.mark.parametrize("on_dispute", ["decision", "fail"])
def test_the_answers_of_a_disputed_task_count_against_agreement(script, on_dispute):
    _, other = script.hire("one", "other")
    script.complete("easy", verify=ONE_CHECK)
    other.lies = True

    script.start("t", verify=ONE_CHECK | {"on_dispute": on_dispute})

    assert agreement(script) == {"one": (1, 2), "other": (1, 2)}


@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        ({"option_id": "result-1"}, {"honest": (1, 1), "liar": (0, 1)}),
        ({"output": truth("t")}, {"honest": (1, 1), "liar": (0, 1)}),
        ({"option_id": "fail"}, {"honest": (0, 1), "liar": (0, 1)}),
        ({"option_id": "retry"}, {"honest": (0, 2), "liar": (0, 2)}),
    ],
)
def test_a_decision_counts_no_answer_twice_and_no_person_as_an_agent(script, choice, expected):
    script.hire("honest")
    script.hire("liar", lies=True)
    script.start("t", agent="honest", verify=ONE_CHECK)

    script.decide("t", **choice)
    script.wait(2)

    assert agreement(script) == expected


def test_a_reviewer_does_not_agree_with_a_dispute_that_it_caused(script):
    script.hire("writer")
    script.hire("critic", lies=True)
    script.start("t", agent="writer", verify=REVIEWED)
    assert agreement(script) == {"writer": (0, 1), "critic": (0, 1)}

    script.decide("t", option_id="result-1")

    script.reaches("t", "accepted")
    assert agreement(script) == {"writer": (1, 1), "critic": (0, 1)}
