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


def test_a_decision_never_waits_for_money_that_other_tasks_have_taken(script):
    script.hire("honest")
    script.hire("liar", lies=True)
    script.steer("limit", limits={"budget": 6})
    script.submit("t", agent="honest", verify=ONE_CHECK)
    script.reaches("t", "disputed")
    script.start("a", "b", "c", verify={"method": "none"})
    script.restart("ledger")
    script.wait(2)
    assert script.statuses("a", "b", "c") == ["accepted", "pending", "pending"]

    script.decide("t", option_id="result-1")

    script.reaches("t", "accepted")
    script.reaches("b", "accepted")
    assert (script.submission()["spent"], script.status("c")) == (6, "pending")
