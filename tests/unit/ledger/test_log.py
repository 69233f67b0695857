"""What the log says of a task."""

from support.script import UNCHECKED


def test_each_ending_of_each_revision_is_logged_with_what_was_earned(script):
    script.submit("t")
    script.do("cancel", id="t")
    script.hire("one", "two", "three")

    script.do("retry", id="t", revision=1)

    script.reaches("t", "accepted")
    assert [(e["revision"], e["status"], e["earned"]) for e in script.log("outcome")] == [
        (1, "cancelled", {}),
        (2, "accepted", {"one": 2, "two": 2, "three": 2}),
    ]


def test_the_log_does_not_show_that_two_tasks_had_the_same_input_or_output(script):
    agent = script.hire("agent", holds=True)
    script.start("a", "b", input="yes", verify=UNCHECKED)

    agent.answer("a", "no")
    agent.answer("b", "no")

    first, second = script.log("outcome")
    assert script.task("a")["result_hash"] == script.task("b")["result_hash"]
    assert first["input_hash"] != second["input_hash"]
    assert first["output_hash"] != second["output_hash"]
