"""The cap on one owner's unverified results."""

from support.script import ONE_CHECK, UNCHECKED

MANY = [f"t{number}" for number in range(14)]


def test_an_owner_gets_eight_unverified_awards_however_many_agents_it_has(script):
    script.hire("one", "two", owner="acme", slots=20)

    script.start(*MANY, verify=ONE_CHECK)

    assert script.statuses(*MANY) == ["verifying"] * 8 + ["pending"] * 6
    assert script.reason("auctioneer", "t8") == (
        "routine: the agents of acme may have 8 unverified results for work, "
        "and wait for those to be checked"
    )


def test_each_acceptance_raises_the_cap_by_two(script):
    agent = script.hire("agent", slots=20, holds=True)
    script.start(*MANY, verify=UNCHECKED)

    agent.answer("t0")

    assert agent.holding == MANY[1:11]


def test_each_failure_halves_the_cap_down_to_four(script):
    agent = script.hire("agent", slots=20, fails=True)
    script.start("a", "b", max_rounds=1)
    agent.holds = True

    script.start(*MANY)

    assert agent.holding == MANY[:4]


def test_one_requesters_unverified_results_hold_up_no_other(script):
    script.enroll("ada", "requester")
    script.hire("agent", slots=20)
    script.start(*MANY)

    script.start("other", sender="ada", verify=UNCHECKED)

    assert script.statuses("t8", "other") == ["pending", "accepted"]
