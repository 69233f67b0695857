"""Who is drawn to verify."""

from collections import Counter

from support.script import ONE_CHECK

MANY = [f"t{number}" for number in range(60)]


def checks_by_owner(script, agents):
    script.submit(*MANY, agent="runner", verify=ONE_CHECK)
    script.until(lambda: not script.rows("ledger", "tasks", "status <> 'accepted'"))
    return Counter(agent.owner for agent in agents for _ in agent.checked)


def test_no_agent_of_the_executors_owner_is_drawn_and_another_owner_votes_once(script):
    ours = script.hire("runner", "sibling", owner="acme", price=1)
    theirs = script.hire("one", "two", owner="rival")

    script.start("t")

    assert [agent.checked for agent in ours] == [[], []]
    assert sorted(agent.checked for agent in theirs) == [[], ["t"]]
    assert script.status("t") == "verifying"


def test_nobody_is_drawn_before_the_result_is_in(script):
    runner, checker = script.hire("runner", price=1, holds=True), script.hire("checker")
    script.start("t", verify=ONE_CHECK)
    assert checker.awards == []

    runner.answer("t")

    assert checker.checked == ["t"]


def test_more_names_more_slots_and_a_lower_price_buy_no_more_draws(script):
    script.hire("runner", slots=60)
    crowd = script.hire(*"abcdefg", owner="crowd", price=0, slots=60)
    single = script.hire("single", price=9, slots=2)

    checks = checks_by_owner(script, [*crowd, single])

    assert checks.total() == 60
    assert 20 <= checks["single"] <= 40  # 30, with a deviation of 4


def test_only_agents_of_the_tasks_pool_and_within_its_max_price_are_drawn(script):
    script.hire("runner", price=1, pools=["vetted"])
    others = [
        script.hire("insider", pools=["vetted"]),
        script.hire("dear", price=6, pools=["vetted"]),
        script.hire("outsider"),
    ]

    script.start("t", pool="vetted", max_price=5, verify={"min_verifiers": 3})

    assert [agent.checked for agent in others] == [["t"], [], []]


def test_a_verifier_that_asks_a_fortune_is_drawn_and_paid_the_dearest_ordinary_price(script):
    script.hire("runner", price=1)
    script.hire("fair", price=3)
    script.hire("greedy", price=10**6)

    script.complete("t")

    assert script.earnings() == {"runner": 1, "fair": 3, "greedy": 3}
