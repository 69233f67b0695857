"""Which task goes next."""

from support.script import UNCHECKED


def test_a_requesters_tasks_go_by_priority_and_then_by_age(script):
    for id, priority in {"old": 0, "idle": -1, "new": 0, "urgent": 1}.items():
        script.submit(id, priority=priority, verify=UNCHECKED)

    agent = script.hire("agent", slots=1)
    script.reaches("idle", "accepted")

    assert agent.ran == ["urgent", "old", "new", "idle"]


def test_the_requester_with_the_fewest_running_tasks_goes_next_whatever_its_priority(script):
    script.enroll("ada", "requester")
    agent = script.hire("agent", slots=3, holds=True)
    script.start("a1", "a2", "a3", "a4", priority=9, verify=UNCHECKED)
    script.start("b1", "b2", sender="ada", verify=UNCHECKED)

    agent.answer("a1")
    agent.answer("b1")

    assert agent.ran == ["a1", "a2", "a3", "b1", "b2"]


def test_an_agent_gets_no_more_than_its_slots_and_its_queue_hold(script):
    agent = script.hire("agent", slots=2, queue=1, holds=True)

    script.start(*"abcde", verify=UNCHECKED)
    assert agent.holding == ["a", "b", "c"]

    agent.answer("b")
    assert agent.holding == ["a", "c", "d"]


def test_a_task_that_nobody_may_win_holds_up_no_other(script):
    script.hire("agent", price=2)
    script.start("stingy", max_price=1, priority=1, verify=UNCHECKED)

    script.start("fair", max_price=2, verify=UNCHECKED)

    assert script.statuses("stingy", "fair") == ["pending", "accepted"]


def test_a_task_that_is_pinned_to_a_revoked_agent_fails(script):
    script.enroll("gone", "agent", capabilities={"work": 1.0})
    script.start("t", agent="gone")

    script.do("revoke", name="gone")

    script.reaches("t", "failed")
    assert script.error("t") == "policy_rejection: only gone may run it, and gone was revoked"
