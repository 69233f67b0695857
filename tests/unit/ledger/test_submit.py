"""Adding tasks: all of a request or none, and the same task any number of times."""

from support.script import UNCHECKED, task


def ids(script):
    return [row["id"] for row in script.rows("ledger", "specs")]


def test_the_same_task_submitted_twice_runs_and_is_paid_once(script):
    script.hire("agent")
    script.complete("t", verify=UNCHECKED)

    (again,) = script.submit("t", verify=UNCHECKED).tasks
    script.settle()

    assert (again.created, again.status) == (False, "accepted")
    assert script.events("t") == ["submitted", "awarded", "delivered", "accepted"]
    assert script.earnings() == {"agent": 2}


def test_an_id_that_is_taken_by_other_content_refuses_the_whole_request(script):
    script.submit("t", input=1)

    refusal = script.refusal("submit", tasks=[task("new"), task("t", input=2)])

    assert refusal.startswith("conflict: the id 't' is taken by a task with other content")
    assert ids(script) == ["t"]


def test_a_requester_cannot_need_or_cancel_the_task_of_another(script):
    script.enroll("ada", "requester")
    script.submit("t")

    assert script.refusal("submit", "ada", tasks=[task("u", needs=["t"])]).startswith("not_found")
    assert script.refusal("cancel", "ada", id="t").startswith("not_found")
    assert (ids(script), script.status("t")) == (["t"], "pending")


def test_a_requester_at_its_limit_of_open_tasks_has_room_again_once_one_ends(script):
    script.tune_ledger(max_open_tasks=2)
    script.submit("a", "b")
    assert script.refusal("submit", tasks=[task("c")]).startswith("unavailable: admin has 2 open")

    script.do("cancel", id="a")
    script.submit("c")

    assert ids(script) == ["a", "b", "c"]
