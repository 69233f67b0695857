"""What failures cost an agent."""

import pytest
from support.script import UNCHECKED

from bidproof.market.messages import Reputation
from bidproof.runtime.core.step import Step
from bidproof_auctioneer.rules.runs import on_reputation

ONE_ROUND = {"verify": UNCHECKED, "max_rounds": 1}


@pytest.fixture
def flaky(script):
    """The cheapest agent by far, which has just failed its third run in a row."""
    flaky = script.hire("flaky", price=0, fails=True)
    script.hire("sound", price=50)
    script.start("a", "b", **ONE_ROUND)
    assert not script.record("flaky").throttled
    script.start("c", **ONE_ROUND)
    return flaky


def test_a_failure_halves_the_reputation_of_a_newcomer(script):
    script.hire("flaky", price=2, fails=True)
    script.hire("sound", price=3)
    script.start("a", **ONE_ROUND)

    script.complete("b", verify=UNCHECKED)

    bids = script.details("b", "awarded")[0]["bids"]
    assert [(bid["agent"], bid["reputation"]) for bid in bids] == [("sound", 1), ("flaky", 0.5)]


def test_three_failures_in_a_row_throttle_an_agent_for_that_requester_alone(script, flaky):
    script.enroll("ada", "requester")
    flaky.fails = False

    script.complete("same", verify=UNCHECKED)
    script.complete("other", sender="ada", verify=UNCHECKED)

    assert script.winners("same", "other") == ["sound", "flaky"]
    assert (script.record("flaky").throttled, script.record("flaky").failed) == (True, 3)


def test_a_throttled_agent_gets_one_trial_after_10_s_and_the_next_after_20(script, flaky):
    script.wait(10)
    script.complete("trial", "after", verify=UNCHECKED)
    script.wait(16)
    script.complete("early", verify=UNCHECKED)
    script.wait(4)
    script.complete("again", verify=UNCHECKED)

    assert flaky.ran == ["a", "b", "c", "trial", "again"]


def test_one_acceptance_ends_a_throttle_but_no_last_round_is_risked_on_it(script, flaky):
    flaky.fails = False
    script.wait(10)

    script.complete("last", **ONE_ROUND)
    script.complete("trial", "after", verify=UNCHECKED)

    assert script.winners("last", "trial", "after") == ["sound", "flaky", "flaky"]


def test_a_throttled_agent_still_gets_work_that_no_other_can_do(script, flaky):
    flaky.fails = False

    script.start("t", max_price=1, verify=UNCHECKED)

    assert script.winners("t") == ["flaky"]


def test_a_failure_fades_with_each_minute_even_without_work(script):
    agent = script.hire("agent", fails=True)
    script.start("a", **ONE_ROUND)
    agent.fails = False

    script.wait(60)
    script.complete("b", verify=UNCHECKED)

    assert script.details("b", "awarded")[0]["bids"][0]["reputation"] == 0.55


def test_a_reputation_may_come_before_the_agents_registration(script):
    auctioneer = script.world.replicas["auctioneer"].state
    news = Reputation(agent="new", capability="work", requester="admin", judged=[True])

    on_reputation(auctioneer, Step(script.now, script.world.random), news)

    assert auctioneer.record("new", "work/admin").accepted == 1
