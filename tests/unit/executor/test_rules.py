import hashlib
import json

import pytest

from bidproof import Announcement, Failure
from bidproof.protocol.json_values import canonical, sha256
from bidproof.protocol.principals import Principal
from bidproof.protocol.work import Award, Lineage, Need
from bidproof_executor import rules
from bidproof_executor.slots import Slots, Turn

ME = Principal(name="me", role="agent", owner="o", public_key="U" * 56, capabilities={"work": 0.8})
NEED = Need(
    id="n",
    result_hash=sha256(b"1"),
    capability="c",
    output=1,
    agent="a",
    round=1,
    basis="consensus",
)


def award(announced=None, **changes):
    common = {"auction": "A", "task": "t", "round": 2}
    brief = {"requester": "r", "capability": "work", "input": 5, "timeout": 1}
    announcement = Announcement(
        **{**common, **brief, "input_hash": sha256(canonical(5)), **(announced or {})}
    )
    terms = {"deployment": "D", "agent": "me", "process": "p", "price": 1}
    needs = [Lineage(id=NEED.id, result_hash=NEED.result_hash)]
    return Award(**{**common, **terms, "needs": needs, "announcement": announcement, **changes})


def test_a_proper_award_passes_and_the_executor_sets_its_lineage_and_work_id():
    rules.check_award(award({"min_score": 0.8}), ME, "D", ["work"])
    rules.check_input(award(), 5)
    rules.check_needs(award(), [NEED])

    body = json.loads(rules.answer_body(award(), rules.work_of(award()), {"agent": "forged"}))

    assert body["work"] == "work:" + hashlib.sha256(b"A|t|2|me").hexdigest()[:20]
    assert (body["agent"], body["output"]) == ("me", {"agent": "forged"})
    assert body["needs"] == [{"id": "n", "result_hash": NEED.result_hash}]


@pytest.mark.parametrize(
    ("given", "handlers", "reason"),
    [
        (award(auction="B"), ["work"], "does not match"),
        (award(task="u"), ["work"], "does not match"),
        (award(round=3), ["work"], "does not match"),
        (award(agent="you"), ["work"], "is not for me"),
        (award(deployment="E"), ["work"], "is not for me"),
        (award({"capability": "other"}), ["other"], "not registered"),
        (award({"min_score": 0.81}), ["work"], "below 0.81"),
        (award(), [], "no handler"),
    ],
)
def test_an_improper_award_is_a_policy_rejection(given, handlers, reason):
    with pytest.raises(Failure, match=reason) as raised:
        rules.check_award(given, ME, "D", handlers)
    assert raised.value.failure_class == "policy_rejection"


@pytest.mark.parametrize(
    ("input", "needs", "reason"),
    [
        (5, [], "missing"),
        (5, [NEED, NEED], "repeated"),
        (5, [NEED.model_copy(update={"output": 2})], "not the results"),
        (6, [NEED], "hash"),
        (float("nan"), [NEED], "cannot carry"),
    ],
)
def test_wrong_inputs_are_a_dependency_failure(input, needs, reason):
    with pytest.raises(Failure, match=reason) as raised:
        rules.check_needs(award(), needs)
        rules.check_input(award(), input)
    assert raised.value.failure_class == "dependency_failure"


def test_only_quick_jobs_are_queued_beyond_the_slots():
    assert [rules.queue_length(4, seconds) for seconds in (None, 5, 0.1, 0)] == [0, 0, 8, 256]


def test_a_free_slot_goes_to_a_verification_first_within_each_capabilitys_limit():
    slots, started = Slots(2, {"a": 2, "b": 1}), []

    def line_up(name, capability, *, verifying=False):
        turn = Turn(slots, capability, verifying=verifying)
        turn.when_due(lambda: started.append(name))
        return turn

    first_a, first_b = line_up("first a", "a"), line_up("first b", "b")
    gone = line_up("gone", "a", verifying=True)
    run = line_up("run", "a")
    line_up("check b", "b", verifying=True)
    check_a = line_up("check a", "a", verifying=True)
    gone.end()
    assert started == ["first a", "first b"]

    first_a.end()
    first_a.end()
    assert started[2:] == ["check a"], "a slot is given back once"
    check_a.end()
    run.end()
    assert started[3:] == ["run"]
    first_b.end()
    assert started[4:] == ["check b"]
