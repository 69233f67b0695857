from support.script import UNCHECKED


def test_a_task_fails_at_once_if_its_only_agent_cannot_do_it(script):
    only = script.hire("only", holds=True)
    script.start("t", verify=UNCHECKED)

    only.fail("t", cannot_do=True)

    assert script.error("t") == "execution_error: only cannot do it: it broke"
    assert only.ran == ["t"]


def test_one_agents_word_fails_no_task_that_another_can_do(script):
    cheap = script.hire("cheap", holds=True, price=1)
    script.hire("dear")
    script.start("t", verify=UNCHECKED, max_rounds=1)

    cheap.fail("t", cannot_do=True)

    assert script.status("t") == "accepted"


def test_it_waits_for_an_agent_that_has_stopped_but_not_long_for_one_that_is_away(script):
    first, other = script.hire("first", "other", holds=True)
    other.stop("no credit")
    script.start("t", verify=UNCHECKED | {"wait": 1})
    first.fail("t", cannot_do=True)
    script.wait(30)
    assert script.status("t") == "pending"

    other.leave()

    assert script.reaches("t", "failed") > 0.5
    assert (first.ran, other.ran) == (["t"], [])
