"""Whether another round follows one that went wrong."""

from support.script import REVIEWED, UNCHECKED


def test_a_task_fails_once_its_rounds_are_used_up(script):
    agent = script.hire("agent", fails=True)

    script.submit("t", max_rounds=3)

    script.reaches("t", "failed")
    assert [award.round for award in agent.awards] == [1, 2, 3]
    assert script.events("t") == ["submitted", *["awarded", "abandoned"] * 3, "failed"]
    assert script.error("t") == "execution_error: it broke"


def test_the_pause_between_rounds_doubles(script):
    agent = script.hire("agent", fails=True)
    script.submit("t", max_rounds=7)
    script.until(lambda: len(agent.awards) == 6)

    # 0.5 s doubled five times, of which chance takes off up to half.
    assert 8 <= script.until(lambda: len(agent.awards) == 7) <= 16.5


def test_a_task_that_is_postponed_keeps_its_round(script):
    agent = script.hire("agent", holds=True)
    script.start("t", max_rounds=1, verify=UNCHECKED)
    agent.holds = False

    agent.fail("t", retry_after=1)

    script.reaches("t", "accepted")
    assert script.events("t")[1:4] == ["awarded", "postponed", "awarded"]
    assert script.task("t")["round"] == 1


def test_a_rejected_owner_is_barred_and_the_next_executor_is_told_why(script):
    script.hire("first", "twin", owner="acme", price=0, review_price=None)
    second = script.hire("second", price=50, review_price=None)
    critic = script.hire("critic", price=None, holds=True)
    script.start("t", max_price=50, verify=REVIEWED)

    critic.answer("t", {"approved": False, "evidence": "too short"})

    assert script.winners("t") == ["first", "second"]
    assert [(award.round, award.feedback) for award in second.awards] == [(2, ["too short"])]
