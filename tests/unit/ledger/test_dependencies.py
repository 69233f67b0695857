"""A task waits for all that it needs, and fails if any of that does."""

import json

from support.script import UNCHECKED, task


def test_a_task_is_released_once_all_its_needs_are_accepted_and_is_told_their_hashes(script):
    agent = script.hire("agent", holds=True)
    script.submit("a", "b", verify=UNCHECKED)
    script.start("t", needs=["b", "a"], verify=UNCHECKED)

    agent.answer("a")
    assert script.status("t") == "blocked"
    agent.answer("b")

    assert script.events("t") == ["submitted", "released", "awarded"]
    needs = [(need.id, need.result_hash) for need in agent.awards[-1].needs]
    assert needs == [(id, script.task(id)["result_hash"]) for id in ("b", "a")]


def test_a_cancel_fails_all_that_rests_on_the_task(script):
    chain = [task("grandchild", needs=["child"]), task("child", needs=["root"]), task("root")]
    script.do("submit", tasks=chain)

    script.do("cancel", id="root")

    script.reaches("grandchild", "failed")
    assert script.error("child") == "dependency_failure: it needs 'root', which was cancelled"
    assert script.error("grandchild") == "dependency_failure: it needs 'child', which failed"


def test_a_task_that_ends_twice_in_quick_succession_still_tells_its_dependants(script):
    script.submit("need")
    script.submit("first", needs=["need"])
    ledger = script.world.replicas["ledger"]
    ledger.call("admin", "cancel", b'{"id": "need"}', "")
    ledger.step()

    ledger.call("admin", "retry", b'{"id": "need", "revision": 1}', "")
    second = json.dumps({"tasks": [task("second", needs=["need"])]})
    ledger.call("admin", "submit", second.encode(), "")
    ledger.call("admin", "cancel", b'{"id": "need"}', "")
    ledger.step()

    script.reaches("second", "failed")
