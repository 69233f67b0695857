"""An owner is told of each result of its own that is accepted."""

from support.script import UNCHECKED


def kept_for(script, reader, received=()):
    return script.do("notices", reader, received=list(received)).notices


def test_the_executor_is_told_of_an_acceptance_with_the_objective_of_the_parent(script):
    runner, checkers = script.hire("runner", price=1), script.hire("one", "two")
    script.submit("plan", objective="ship it", pool="empty")

    script.complete("t", parent="plan")

    assert [(notice.task, notice.objective) for notice in runner.notices] == [("t", "ship it")]
    assert [checker.notices for checker in checkers] == [[], []]


def test_a_notice_is_kept_until_its_owner_says_that_it_came(script):
    script.hire("agent")
    script.complete("t", verify=UNCHECKED)
    (notice,) = kept_for(script, "agent")

    script.world.ask("agent", "notices", {})  # in the same batch, which then has it in memory
    assert kept_for(script, "judge", received=[notice.number]) == []
    assert kept_for(script, "agent") == [notice]
    assert kept_for(script, "agent", received=[notice.number]) == []
