"""Erasing the payloads of tasks that have ended."""

from datetime import UTC, datetime

import pytest
from support.script import UNCHECKED


@pytest.fixture
def pruned(script):
    """The reply to a prune, after `done` was accepted and while `open` waits."""
    script.hire("agent")
    script.complete("done", input="large " * 100, verify=UNCHECKED)
    script.submit("open", pool="empty")
    return script.do("prune", before=datetime.fromtimestamp(script.now + 1, UTC).isoformat())


def test_only_tasks_that_have_ended_are_pruned_and_the_log_notes_it(script, pruned):
    assert (script.task("done")["pruned"], script.task("open")["pruned"]) == (True, False)
    assert [entry["tasks"] for entry in script.log("pruning")] == [pruned.count] == [1]


def test_a_pruned_result_is_never_used_again(script, pruned):
    script.submit("built", needs=["done"])
    assert script.error("built") == "dependency_failure: it needs 'done', which was pruned"

    script.complete("done", input="large " * 100, verify=UNCHECKED)

    assert (script.task("done")["revision"], script.earnings()) == (2, {"agent": 4})


def test_pruning_frees_the_requesters_quota(script, pruned):
    (usage,) = script.rows("ledger", "usage")

    assert usage["stored_bytes"] == len("null")  # the input of `open`
