"""Disputes, and what a person decides of them."""

import pytest
from simulation.agents import lie, truth
from support.script import ONE_CHECK


def dispute(script, **verify):
    script.hire("honest", price=2)
    script.hire("liar", price=3, lies=True)
    script.start("t", agent="honest", verify=ONE_CHECK | verify)


def test_a_dispute_shows_a_person_each_answer_and_pays_nobody(script):
    dispute(script)

    results = script.decision("t")["dispute"]["results"]

    shown = [(result["agents"], result["output"]) for result in results]
    assert shown == [(["honest"], truth("t")), (["liar"], lie("t", "liar"))]
    assert (script.status("t"), script.earnings()) == ("disputed", {})


def test_on_dispute_fail_asks_no_person(script):
    dispute(script, on_dispute="fail")

    assert (script.status("t"), script.rows("decisions", "decisions")) == ("failed", [])


@pytest.mark.parametrize(
    ("choice", "status", "earnings"),
    [
        ({"option_id": "result-1"}, "accepted", {"honest": 2}),
        ({"option_id": "result-2"}, "accepted", {"liar": 3}),
        ({"output": truth("t")}, "accepted", {"honest": 2}),
        ({"output": "neither"}, "accepted", {}),
        ({"option_id": "fail"}, "failed", {}),
    ],
)
def test_a_decision_pays_only_those_who_gave_the_chosen_answer(script, choice, status, earnings):
    dispute(script)

    script.decide("t", **choice)

    script.reaches("t", status)
    assert script.events("t")[-3:] == ["disputed", "decided", status]
    assert script.earnings() == earnings


def test_a_cancel_withdraws_the_dispute(script):
    dispute(script)

    script.do("cancel", id="t")
    script.settle()

    assert [row["status"] for row in script.rows("decisions", "decisions")] == ["withdrawn"]


@pytest.mark.parametrize("way_out", ["raise the budget", "cancel"])
def test_a_decision_that_the_budget_cannot_pay_for_waits_and_says_why(script, way_out):
    script.hire("honest")
    script.hire("liar", lies=1)
    script.steer("limit", limits={"budget": 6})
    script.submit("t", agent="honest", verify={"min_verifiers": 1})
    script.reaches("t", "disputed")
    script.submit("a", "b", "c", verify={"method": "none"})
    script.until(lambda: script.rows("ledger", "submissions", "spent = 6"))

    script.decide("t", option_id="result-1")

    script.until(lambda: "judge has decided, but the budget" in script.task("t")["error"])
    assert script.task("t")["status"] == "disputed"
    script.world.replicas["ledger"].restart()
    if way_out == "cancel":
        script.do("cancel", id="t")
    script.steer("limit", limits={"budget": 8})
    script.reaches("t", "cancelled" if way_out == "cancel" else "accepted")
    assert script.rows("ledger", "submissions")[0]["spent"] == (6 if way_out == "cancel" else 8)
    assert not script.rows("ledger", "deferred")
