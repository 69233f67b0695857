"""Work that an agent gives back untouched is no run, yet a limit still ends a loop."""

import pytest
from support.script import ONE_CHECK, UNCHECKED


@pytest.mark.parametrize(("limits", "runs"), [({}, 0), ({"max_runs": 10}, 2)])
@pytest.mark.parametrize("is_verifier", [False, True])
def test_under_a_limit_a_task_is_given_back_for_nothing_once(script, limits, runs, is_verifier):
    script.steer("limit", limits=limits)
    if is_verifier:
        script.hire("runner", price=1)
    idler = script.hire("idler", holds=True)
    idler.tokens, idler.billionths = 0, None
    script.start("t", verify=ONE_CHECK if is_verifier else UNCHECKED)

    for times in (1, 2, 3):
        script.until(lambda times=times: len(idler.ran + idler.checked) == times)
        idler.fail("t", retry_after=1 if times < 3 else 100, no_run=True)

    assert script.view().runs == runs + is_verifier


def test_work_that_used_tokens_is_a_run_whatever_the_agent_says(script):
    agent = script.hire("agent", holds=True)
    agent.tokens = 5
    script.start("t", verify=UNCHECKED)

    agent.fail("t", cannot_do=True, no_run=True)

    assert (script.view().runs, script.view().tokens) == (1, 5)
