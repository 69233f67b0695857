"""The requester's known answer is delivered, whatever the agents say."""

import json

import pytest
from simulation.agents import truth

POLICIES = [{}, {"on_dispute": "fail"}, {"method": "both"}, {"confidence": 0.9}]


def result(script, id):
    task = script.task(id)
    (answer,) = script.rows(
        "ledger", "answers", f"task = {task['number']} AND work = '{task['work']}'"
    )
    return task["basis"], task["agent"], json.loads(answer["body"])["output"]


@pytest.mark.parametrize("verify", POLICIES)
@pytest.mark.parametrize("mine", [{"answer": "mine"}, {}])
def test_one_that_no_agent_gave_is_delivered_after_one_unpaid_round(script, verify, mine):
    script.hire(*"abcde")

    script.complete("t", expected=mine, verify=verify)

    assert result(script, "t") == ("known", "admin", mine)
    assert len(script.winners("t")) == 1
    assert script.earnings() == {}
    shares = script.view().agents.values()
    assert len(shares) >= 3
    assert all(share.answers and not share.agreed for share in shares)
    assert not script.rows("decisions", "decisions")
    assert not script.rows("verifier", "cases")


@pytest.mark.parametrize("verify", POLICIES)
@pytest.mark.parametrize("price", [1, 3], ids=["as executor", "as verifier"])
def test_an_outvoted_agent_that_gave_it_is_accepted_and_paid(script, verify, price):
    script.hire("right", price=price)
    script.hire("one", "two", lies=True)

    script.complete("t", expected=truth("t"), verify=verify)

    if script.task("t")["basis"] == "known" or not verify.get("confidence"):
        assert result(script, "t") == ("known", "right", truth("t"))
    assert (script.task("t")["agent"], script.earnings()["right"]) == ("right", price)


def test_paying_an_outvoted_agent_stays_within_the_budget(script):
    script.hire("cheap", price=1, lies=True)
    script.hire("right", price=5)
    script.steer("limit", limits={"budget": 12})
    verify = {"min_verifiers": 1, "on_dispute": "fail"}

    for id in "abc":
        script.start(id, expected=truth(id), verify=verify)

    assert script.statuses(*"abc") == ["accepted", "accepted", "pending"]
    assert script.earnings() == {"right": 10}


def test_a_dependant_runs_on_it(script):
    script.hire(*"abc")
    script.submit("t", expected={"answer": "mine"})

    script.complete("next", needs=["t"])

    assert script.task("next")["basis"] == "consensus"


def test_the_miss_is_learned_once(script):
    script.hire("runner", price=1, lies=True)
    script.hire("one", "two", lies=True)

    script.complete("t", expected={"answer": "mine"})

    record = script.record("runner")
    assert (record.accepted, record.rejected) == (0, 1)
