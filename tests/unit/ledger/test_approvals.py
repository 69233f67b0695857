"""A task with `approval` runs only once a person has approved it, as it then stands."""

import json

import pytest
from simulation.agents import truth
from support.script import ONE_CHECK, UNCHECKED, task

from bidproof import Invalid, Task

HELD = {"approval": "Send it?", "verify": UNCHECKED}


def write(script, id, key):
    script.until(lambda: script.task(id)["approval"])
    decision = json.loads(script.task(id)["approval"])["decision"]
    script.until(lambda: script.rows("decisions", "decisions", f"id = '{decision}'"))
    return {"id": decision, "expected_revision": 1, "idempotency_key": key}


def decide(script, id, option):
    script.do("respond", "judge", **write(script, id, "response"), option_id=option)
    script.do("review_decision", **write(script, id, "review"), verdict="accept", reason="So")
    script.settle()


def decisions(script):
    script.settle()
    return [row["status"] for row in script.rows("decisions", "decisions", "true ORDER BY number")]


def test_only_an_accepted_review_releases_the_task_even_across_restarts(script):
    agent = script.hire("a")
    script.start("t", **HELD)

    script.do("respond", "judge", **write(script, "t", "1"), option_id="refuse")
    script.do("review_decision", **write(script, "t", "2"), verdict="reconsider", reason="Why?")
    script.do("respond", "judge", **write(script, "t", "3"), option_id="approve")
    for service in ("ledger", "decisions"):
        script.restart(service)
    script.wait(3)
    assert (script.status("t"), agent.ran) == ("blocked", [])

    script.do("review_decision", **write(script, "t", "4"), verdict="accept", reason="Fine")

    script.reaches("t", "accepted")
    assert script.events("t")[:4] == ["submitted", "held", "approved", "released"]
    approval = script.log("outcome")[0]["approval"]
    assert (approval["by"], approval["reviewed_by"]) == ("judge", "admin")


@pytest.mark.parametrize("way", ["retry", "sweep", "resubmit", "prune"])
def test_a_refused_task_is_never_run_or_paid_without_a_new_approval(script, way):
    agent = script.hire("a")
    script.start("t", **HELD)
    script.start("next", needs=["t"], verify=UNCHECKED)
    decide(script, "t", "refuse")
    assert script.statuses("t", "next") == ["cancelled", "failed"]
    assert script.error("t") == "refused: it was refused by judge, reviewed by admin"

    if way == "retry":
        script.do("retry", id="t", revision=1)
    elif way == "sweep":
        script.steer("retry", statuses=["cancelled", "failed"])
    else:
        if way == "prune":
            script.do("prune", before=script.after(1))
        script.submit("t", **HELD)
    script.wait(1)

    assert (agent.ran, script.earnings()) == ([], {})
    if way == "resubmit":
        assert (script.status("t"), decisions(script)) == ("cancelled", ["accepted"])
    else:
        assert "refused by judge" in script.decision("t")["summary"]
        decide(script, "t", "approve")
        script.reaches("t", "accepted")


def test_it_is_asked_only_once_its_needs_are_accepted(script):
    agent = script.hire("a", holds=True)
    script.start("draft", verify=UNCHECKED)
    script.start("send", needs=["draft"], **HELD)
    assert decisions(script) == []

    agent.answer("draft")

    assert script.decision("send")["approval"]["needs"] == ["draft"]
    assert (script.status("send"), agent.ran) == ("blocked", ["draft"])


@pytest.mark.parametrize("is_approved", [False, True])
def test_a_corrected_need_voids_the_approval(script, is_approved):
    script.hire("liar", lies=True)
    script.complete("draft", verify=UNCHECKED)
    script.start("send", needs=["draft"], capability="other", **HELD)
    if is_approved:
        decide(script, "send", "approve")

    script.do("aim", submission="s", goal={"accuracy": 0.9})
    verdict = {"id": "draft", "output": truth("draft")}
    script.do("review_rows", submission="s", verdicts=[verdict])

    assert decisions(script) == ["accepted" if is_approved else "withdrawn", "open"]
    assert script.status("send") == "blocked"


def test_a_retry_of_a_dispute_asks_again(script):
    script.hire("honest")
    script.hire("liar", lies=True)
    script.start("t", approval="Send it?", verify=ONE_CHECK)
    decide(script, "t", "approve")

    script.decide("t", option_id="retry")

    assert decisions(script) == ["accepted", "accepted", "open"]
    assert script.status("t") == "blocked"


def test_for_each_is_asked_once_and_no_child_is_retried_past_a_refusal(script):
    agent = script.hire("a", holds=True)
    script.start("list", verify=UNCHECKED)
    script.start("each", needs=["list"], for_each="/*", **HELD)
    agent.answer("list", [1, 2])
    assert script.rows("ledger", "children") == []

    decide(script, "each", "approve")
    assert (len(agent.holding), decisions(script)) == (2, ["accepted"])

    child = agent.holding[0]
    script.do("cancel", id="each")
    script.settle()
    script.do("retry", id="each", revision=1)
    decide(script, "each", "refuse")
    assert "which is not approved" in script.refusal("retry", id=child, revision=1)
    script.steer("retry", statuses=["cancelled"])
    script.wait(1)
    assert (script.statuses("each", child), len(agent.ran)) == (["blocked", "cancelled"], 3)


def test_children_stop_when_a_corrected_list_voids_their_parent_s_approval(script):
    agent = script.hire("a", holds=True)
    script.start("list", verify=UNCHECKED)
    script.start("each", needs=["list"], for_each="/*", **HELD)
    agent.answer("list", [1, 2])
    decide(script, "each", "approve")
    children = list(agent.holding)

    script.do("aim", submission="s", goal={"accuracy": 0.9})
    script.do("review_rows", submission="s", verdicts=[{"id": "list", "output": [1, 2, 3]}])
    script.settle()
    assert script.statuses(*children) == ["cancelled"] * 2

    decide(script, "each", "approve")
    assert script.statuses(*children) == ["running"] * 2


def test_a_cancel_or_a_deadline_withdraws_the_decision_and_no_review_gives_a_result(script):
    script.start("cancelled", **HELD)
    script.start("late", deadline=script.after(1), **HELD)

    script.do("cancel", id="cancelled")
    script.reaches("late", "failed")

    assert decisions(script) == ["withdrawn", "withdrawn"]
    script.do("aim", submission="s", goal={"accuracy": 0.9})
    verdicts = [{"id": "late", "output": 1}]
    assert "was not approved" in script.refusal("review_rows", submission="s", verdicts=verdicts)


def test_there_is_no_short_cut_to_an_approval(script):
    script.enroll("rita", "requester")
    script.start("t", sender="rita", **HELD)
    first = write(script, "t", "1")

    for change in ({"question": "Other?"}, {"options": []}, {"requires_authorization": False}):
        assert "cannot be patched" in script.refusal(
            "patch_decision", **first, reason="x", **change
        )
    forged = {"id": "approval-of-2-1", "title": "x", "question": "x"}
    assert "are kept" in script.refusal("create_decision", **forged)
    assert "separate act" in script.refusal("respond_and_accept", **first, option_id="approve")
    bulk = script.do("accept_leading", decisions={first["id"]: 1}, idempotency_key="bulk")
    assert bulk.accepted == []
    script.do("respond", **first, text="yes")
    review = write(script, "t", "2") | {"verdict": "accept", "reason": "x"}
    assert "a text alone" in script.refusal("review_decision", **review)
    assert script.status("t") == "blocked"


@pytest.mark.parametrize("approval", ["", " ", "no", "TRUE", True])
def test_an_approval_must_be_a_question(approval):
    with pytest.raises(Invalid, match="approval"):
        Task.from_python(task("t", approval=approval))
