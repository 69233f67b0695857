"""A submission's limits, what is reserved against them, and the tokens that are believed."""

import pytest
from support.script import UNCHECKED

TASKS = [f"t{number}" for number in range(8)]


def accepted(script):
    script.wait(2)
    return script.statuses(*TASKS).count("accepted")


@pytest.mark.parametrize(("limit", "each_task"), [("budget", 6), ("max_runs", 3)])
def test_only_tasks_that_a_limit_covers_with_their_checks_begin(script, limit, each_task):
    agents = script.hire("one", "two", "three")
    script.steer("limit", limits={limit: 3 * each_task - 1})
    script.submit(*TASKS)
    assert accepted(script) == 2
    assert sum(len(agent.awards) for agent in agents) == 6

    script.steer("limit", limits={limit: 3 * each_task})

    assert accepted(script) == 3
    assert (script.submission()["spent"], script.submission()["runs"]) == (18, 9)


def test_credits_are_reserved_while_a_task_runs_and_freed_if_it_is_cancelled(script):
    agent = script.hire("agent", holds=True)
    script.steer("limit", limits={"budget": 5})
    script.start("a", "b", "c", verify=UNCHECKED)
    assert (agent.holding, script.submission()["reserved_credits"]) == (["a", "b"], 4)

    script.do("cancel", id="a")
    script.settle()

    assert (agent.holding, script.submission()["reserved_credits"]) == (["b", "c"], 4)


def test_a_task_that_the_budget_could_not_cover_runs_once_a_cheaper_agent_comes(script):
    script.hire("dear", price=9)
    script.steer("limit", limits={"budget": 5})
    script.start("t", verify=UNCHECKED)
    assert script.status("t") == "pending"

    script.hire("cheap", price=5)

    script.reaches("t", "accepted")
    assert script.earnings() == {"cheap": 5}


def test_no_task_begins_once_max_tokens_is_used(script):
    script.hire("agent").tokens = 10
    script.steer("limit", limits={"max_tokens": 50})

    script.submit(*TASKS, verify=UNCHECKED)

    assert (accepted(script), script.submission()["tokens"]) == (5, 50)


@pytest.mark.parametrize(("boasters", "finished"), [(1, 8), (2, 0)])
def test_a_huge_count_of_tokens_is_believed_only_if_most_owners_report_one(
    script, boasters, finished
):
    for place, agent in enumerate(script.hire("one", "two", "three")):
        agent.tokens = 1_000_000 if place < boasters else 10
    script.steer("limit", limits={"max_tokens": 1000})
    script.complete("first")

    script.submit(*TASKS)

    assert accepted(script) == finished
