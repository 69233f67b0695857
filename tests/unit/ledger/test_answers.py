"""The signed answers that are kept with a task."""

import pytest


@pytest.mark.parametrize("dissents", [False, True])
def test_every_answer_is_kept_and_a_dissent_marks_the_task_as_contested(script, dissents):
    script.hire("runner", price=1)
    script.hire("one", "two")
    script.hire("third", lies=dissents)

    script.complete("t", verify={"min_verifiers": 3})

    kept = {row["agent"]: row["kind"] for row in script.rows("ledger", "answers")}
    assert kept == {"runner": "result", "one": "verdict", "two": "verdict", "third": "verdict"}
    assert script.task("t")["contested"] == dissents
