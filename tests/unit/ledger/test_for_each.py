"""A task with `for_each` has a child for each item of a list, and joins their outputs."""

import json
from datetime import UTC, datetime

import pytest
from simulation.agents import truth
from support.script import ONE_CHECK, UNCHECKED, task

from bidproof.errors import Invalid
from bidproof.protocol.for_each import items_of
from bidproof.protocol.tasks import Task
from bidproof_ledger.rules.tasks import children as rules


@pytest.fixture
def worker(script):
    return script.hire("worker", holds=True, slots=20)


def split(script, worker, output, pointer="/pages", **terms):
    """Returns the ids of the children of `map`."""
    script.start("split", agent="worker", verify=UNCHECKED)
    script.submit("map", needs=["split"], for_each=pointer, **{"verify": UNCHECKED} | terms)
    worker.answer("split", output)
    script.until(lambda: not script.rows("ledger", "parents_due"))
    script.settle()
    return children(script)


def children(script, id="map"):
    own = f"parent = {script.task(id)['number']} ORDER BY place"
    return [
        row["id"] for row in script.rows("ledger", "children JOIN specs ON number = child", own)
    ]


def output(script, id="map"):
    script.reaches(id, "accepted")
    row = script.task(id)
    (answer,) = script.rows(
        "ledger", "answers", f"task = {row['number']} AND work = '{row['work']}'"
    )
    return json.loads(answer["body"])["output"]


def retry(script, id):
    script.do("retry", id=id, revision=script.task(id)["revision"])
    script.wait(1)


def correct(script, id, right):
    script.do("aim", submission="s", goal={"sample": 10})
    script.do("review_rows", submission="s", verdicts=[{"id": id, "output": right}])
    script.wait(1)


def test_outputs_come_in_the_order_of_the_items_and_equal_items_are_each_done(script, worker):
    ids = split(script, worker, {"pages": ["a", "b", "a"]})
    assert [award.announcement.input for award in worker.awards[1:]] == ["a", "b", "a"]
    assert (script.status("map"), script.view().row_counts["blocked"]) == ("blocked", 1)

    script.restart("ledger")
    for place in (2, 0, 1):
        worker.answer(ids[place], f"page {place}")

    assert output(script) == ["page 0", "page 1", "page 2"]
    assert (script.task("map")["cost"], script.view().spent) == (6, 8)
    assert script.task("map")["basis"] == "unverified"
    assert script.view().child_counts == {"accepted": 3}


def test_an_empty_list_gives_an_empty_list(script, worker):
    assert split(script, worker, {"pages": []}) == output(script) == []


@pytest.mark.parametrize(
    ("given", "fault"),
    [
        ({"leaves": []}, "it has nothing at '/pages'"),
        ({"pages": "abc"}, "it has text where '/pages' needs a list"),
        ({"pages": [0] * 1001}, "it has 1,001 items at '/pages', and the limit is 1,000"),
    ],
)
def test_a_pointer_that_names_no_usable_list_fails_the_task(script, worker, given, fault):
    assert split(script, worker, given) == []
    assert script.error("map").endswith(f"for_each cannot use the output of 'split': {fault}")


@pytest.mark.parametrize(
    ("pointer", "values"),
    [("", [{"a": [1]}, {"a": [2, 3]}]), ("/*", [{"a": [1]}, {"a": [2, 3]}]), ("/*/a", [1, 2, 3])],
)
def test_a_star_strings_lists_together(pointer, values):
    assert [item.value for item in items_of([{"a": [1]}, {"a": [2, 3]}], pointer)] == values


@pytest.mark.parametrize(
    ("terms", "fault"),
    [
        ({"needs": []}, "needs must name just that"),
        ({"for_each": "pages"}, "must be a JSON pointer"),
        ({"expected": [1]}, "cannot go with for_each"),
        ({"input": "mine"}, "leave out the task's own"),
    ],
)
def test_terms_that_cannot_go_with_it_are_refused(terms, fault):
    with pytest.raises(Invalid, match=fault):
        Task.from_python(task("map", needs=["split"], for_each="/pages") | terms)


def test_nobody_can_take_the_id_of_a_child(script):
    id = items_of([1], "")[0].child_id("map")
    assert "the form that for_each gives to children" in script.refusal("submit", tasks=[task(id)])


def test_a_childs_id_is_within_the_limit_and_differs_for_parents_that_begin_alike():
    (item,) = items_of([1], "")
    ids = {item.child_id("x" * 199 + end) for end in "ab"}
    assert [len(id) for id in ids] == [200, 200]


def test_a_failed_child_is_named_and_a_retry_does_that_one_alone(script, worker):
    first, second = split(script, worker, {"pages": [1, 2]}, max_rounds=1)
    worker.fail(second)
    assert script.status("map") == "blocked"
    worker.answer(first, "one")
    script.reaches("map", "failed")
    assert script.error("map") == (
        "dependency_failure: no result for 1 of its 2 children: "
        f"that of item 1, {second!r}, failed (execution_error): it broke"
    )

    script.steer("retry")
    script.until(lambda: second in worker.holding)
    worker.answer(second, "two")

    assert output(script) == ["one", "two"]
    assert (worker.ran.count(first), worker.ran.count(second)) == (1, 2)


def test_settling_a_childs_dispute_lets_its_parent_end(script, worker):
    checker = script.hire("checker", holds=True)
    (child,) = split(script, worker, {"pages": [1]}, verify=ONE_CHECK, agent="worker", max_rounds=1)
    worker.answer(child, "this")
    checker.answer(child, "that")
    script.reaches(child, "disputed")
    assert script.status("map") == "blocked"

    script.decide(child, output="other")

    assert (output(script), script.task("map")["basis"]) == (["other"], "joined")


@pytest.mark.parametrize("how", ["cancel", "submission", "supersede", "deadline"])
def test_children_end_with_their_parent(script, worker, how):
    ids = split(script, worker, {"pages": [1, 2]}, deadline=script.after(5))
    if how == "cancel":
        script.do("cancel", id="map")
    elif how == "submission":
        script.steer("cancel")
    elif how == "supersede":
        script.do("supersede", ids=["map"])

    script.until(lambda: not worker.holding)

    assert script.statuses(*ids) == ["cancelled", "cancelled"]
    assert script.view().child_counts == ({} if how == "supersede" else {"cancelled": 2})


def test_children_share_the_budget(script, worker):
    script.steer("limit", limits={"budget": 6})
    worker.holds = False
    worker.says = {"output": {"pages": [1, 2, 3]}}
    script.submit("split", verify=UNCHECKED)
    script.submit("map", needs=["split"], for_each="/pages", verify=UNCHECKED)
    script.until(lambda: script.view().stopped)
    assert script.view().child_counts == {"accepted": 2, "pending": 1}

    script.steer("limit", limits={"budget": 8})

    assert len(output(script)) == 3


def test_children_that_would_pass_a_quota_are_not_made(script, worker):
    script.tune_ledger(max_open_tasks=3)
    assert split(script, worker, {"pages": [1, 2, 3]}) == []
    assert "for its children, admin has 1 open tasks, and 3 more" in script.error("map")


def test_children_with_large_terms_are_made_over_several_batches(script, worker, monkeypatch):
    monkeypatch.setattr(rules, "_TERMS_BYTES_PER_BATCH", 1)
    script.start("split", verify=UNCHECKED)
    script.submit("map", needs=["split"], for_each="/*", verify=UNCHECKED)
    tend = rules.tend

    def then_restart(state, step):
        tend(state, step)
        if state.specs.added:
            assert len(state.specs.added) == 1
            script.world.network.after(0, lambda: script.restart("ledger"))

    monkeypatch.setattr(rules, "tend", then_restart)
    worker.holds = False
    worker.answer("split", [1, 2, 3])

    assert output(script) == list(map(truth, children(script)))
    assert len(children(script)) == 3


def test_outputs_that_are_too_large_together_fail_the_parent(script, worker):
    for child in (ids := split(script, worker, {"pages": [1, 2]})):
        worker.answer(child, "x" * 2**21)
    script.reaches("map", "failed")
    assert "the limit for one output is 4 MiB" in script.error("map")
    assert script.statuses(*ids) == ["accepted", "accepted"]


def test_a_corrected_list_keeps_the_children_of_the_items_that_stay(script, worker):
    kept, gone = split(script, worker, {"pages": ["kept", "gone"]})
    worker.answer(kept, "KEPT")

    correct(script, "split", {"pages": ["new", "kept"]})
    worker.answer(children(script)[0], "NEW")

    assert output(script) == ["NEW", "KEPT"]
    assert (worker.ran.count(kept), script.status(gone)) == (1, "cancelled")
    assert script.view().child_counts == {"accepted": 2}


def test_a_corrected_child_is_joined_anew_and_what_was_built_on_it_is_flagged(script, worker):
    (child,) = split(script, worker, {"pages": [1]})
    worker.answer(child, "wrong")
    script.start("merge", needs=["map"], verify=UNCHECKED)
    worker.answer("merge")

    correct(script, child, "right")

    assert (output(script), script.task("map")["revision"]) == (["right"], 2)
    assert (script.task("merge")["flagged"], worker.ran.count(child)) == (True, 1)


def test_a_child_is_not_pruned_while_it_is_awaited_and_is_done_again_if_it_was(script, worker):
    def prune():
        script.do("prune", before=datetime.fromtimestamp(script.now + 1, UTC).isoformat())

    first, second = split(script, worker, {"pages": [1, 2]})
    worker.answer(first, "one")
    prune()
    assert not script.task(first)["pruned"]
    worker.answer(second, "two")
    script.reaches("map", "accepted")
    prune()

    script.start("split", agent="worker", verify=UNCHECKED)
    script.submit("map", needs=["split"], for_each="/pages", verify=UNCHECKED)
    worker.holds = False
    worker.answer("split", {"pages": [1, 2]})

    assert output(script) == [truth(first), truth(second)]
    assert [award.announcement.input for award in worker.awards[-2:]] == [1, 2]
