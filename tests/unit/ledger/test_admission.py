"""Only a window of each lane's tasks is in the market."""

from support.script import UNCHECKED


def test_tasks_beyond_the_window_wait_and_enter_by_priority(script):
    script.tune_ledger(lane_window=2)
    agent = script.hire("agent", holds=True)
    script.start("a", "b", "c", verify=UNCHECKED)
    script.start("urgent", priority=1, verify=UNCHECKED)
    assert agent.holding == ["a", "b"]

    agent.answer("a")

    assert agent.holding == ["b", "urgent"]


def test_a_lane_that_is_full_and_stuck_holds_up_no_other(script):
    script.tune_ledger(lane_window=1)
    script.hire("agent")
    script.start("a", "b", pool="empty", verify=UNCHECKED)

    script.start("other", verify=UNCHECKED)

    assert script.statuses("a", "b", "other") == ["pending", "pending", "accepted"]
