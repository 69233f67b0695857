"""What rested on an agent that is caught is checked again."""

import pytest
from simulation.agents import truth
from simulation.requester import CONFIDENT
from support.script import UNCHECKED

from bidproof_verifier.rules import by_confidence
from bidproof_verifier.rules.outcome import conclude


def test_a_wrong_result_is_corrected_its_pay_taken_back_and_its_dependants_flagged(script):
    turncoat = script.hire("turncoat", price=1)
    script.prove("turncoat")
    turncoat.lies = True
    script.complete("t", verify=CONFIDENT)
    script.complete("built", needs=["t"], verify=UNCHECKED)
    assert (script.task("t")["basis"], script.earnings()["turncoat"]) == ("reputation", 22)
    script.hire("one", "two", "three", "four", price=3)

    script.submit("trap", agent="turncoat", expected=truth("trap"), verify=CONFIDENT)

    script.until(lambda: "flagged" in script.events("built"))
    (correction,) = script.details("t", "corrected")
    assert correction["superseded"]["agent"] == "turncoat"
    assert (script.status("t"), script.task("t")["revision"]) == ("accepted", 2)
    assert script.earnings()["turncoat"] == 21


def test_a_correction_adds_a_span_under_its_tasks(script):
    script.world.sampler = lambda trace, parent: True
    script.restart("ledger")
    turncoat = script.hire("turncoat", price=1)
    script.prove("turncoat")
    turncoat.lies = True
    script.complete("t", verify=CONFIDENT)
    script.hire("one", "two", "three", "four", price=3)

    script.submit("trap", agent="turncoat", expected=truth("trap"), verify=CONFIDENT)

    script.until(lambda: "corrected" in script.events("t"))
    spans = script.world.invariants.spans.values()
    task, correction = (span for span in spans if span.attributes["bidproof.task"] == "t")
    assert (correction.name, correction.parent) == ("correction", task.id)


@pytest.fixture
def overturned(script, monkeypatch):
    """`need` and `built` were accepted under confidence. An audit then disputes `need`."""
    script.hire("one", "two", "three")
    script.submit("need", agent="one", verify=CONFIDENT)
    script.submit("built", agent="one", verify=CONFIDENT, needs=["need"])
    script.reaches("built", "accepted")
    weigh = by_confidence.weigh

    def doubt_the_need(state, step, case):
        if case.is_recheck and case.order.brief.task == "need":
            conclude(state, step, case, "disputed", message="in doubt", confidence=0.5)
        else:
            weigh(state, step, case)

    monkeypatch.setattr(by_confidence, "weigh", doubt_the_need)
    script.suspect("one")
    script.reaches("need", "disputed")
    return script


def test_a_dispute_that_an_audit_raises_is_reserved_for_and_counts_each_answer_once(overturned):
    def answers_and_agreed():
        shares = overturned.view().agents.values()
        return sum(share.answers for share in shares), sum(share.agreed for share in shares)

    given = len(overturned.rows("ledger", "answers"))
    disputed = overturned.task("need")["answers_count"]
    assert answers_and_agreed() == (given, given - disputed)
    assert overturned.view().reserved_for_disputes == 2 * disputed

    overturned.decide("need", option_id="result-1")

    overturned.reaches("need", "accepted")
    assert (answers_and_agreed(), overturned.view().reserved) == ((given, given), 0)


def test_a_result_can_be_audited_while_a_task_that_it_needs_is_being_redone(overturned):
    for agent in overturned.world.agents.values():
        agent.restart(downtime=600)
    overturned.decide("need", option_id="retry")
    overturned.reaches("need", "pending")
    rechecks = overturned.world.invariants.happened["Recheck"]

    overturned.suspect("one")

    assert overturned.world.invariants.happened["Recheck"] == rechecks + 1
    assert overturned.task("built")["flagged"]


def test_no_audit_reopens_what_a_person_has_decided(overturned):
    overturned.decide("need", output=truth("need"))
    overturned.reaches("need", "accepted")

    overturned.suspect("one")

    assert overturned.task("need")["basis"] == "decision"
