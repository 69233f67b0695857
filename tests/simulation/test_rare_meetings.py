"""Orders of events that broke a rule once, and that a seed finds too rarely to guard."""

import json
from contextlib import closing

import pytest

from bidproof.market.messages import Caught
from bidproof.protocol.replies import Refusal
from bidproof.runtime.core.messages import encode
from bidproof_verifier.rules import by_confidence
from bidproof_verifier.rules.outcome import conclude
from simulation.agents import Habits, truth
from simulation.requester import CONFIDENT
from simulation.scenario import hire
from simulation.world import World


class Script:
    """A world without faults, driven one request at a time."""

    def __init__(self, world):
        self.world = world
        world.network.is_stormy = False
        world.enroll("judge", "arbiter", "judge")

    def hire(self, *names, lies=0):
        for name in names:
            hire(self.world, name, name, Habits(lies=lies), price=2)
        self.world.network.run_for(3)

    def until(self, condition):
        for _ in range(12_000):
            if condition():
                return
            self.world.network.run_for(0.01)
        raise AssertionError("it never happens")

    def do(self, verb, sender="admin", **body):
        replies = []
        self.world.ask(sender, verb, body, then=replies.append)
        self.until(lambda: replies)
        assert not isinstance(replies[0], Refusal), replies[0]

    def submit(self, *ids, **terms):
        self.do("submit", tasks=[task(id, **terms) for id in ids])

    def steer(self, action, **arguments):
        self.do("steer", submission="s", action=action, **arguments)

    def decide(self, id, **choice):
        self.until(
            lambda: self.rows("decisions", "decisions", f"task = '{id}' AND status = 'open'")
        )
        decision = self.rows("decisions", "decisions", f"task = '{id}' AND status = 'open'")[0]
        write = {"id": decision["id"], "expected_revision": 1, "idempotency_key": "once"}
        self.do("respond_and_accept", "judge", **write, **choice)

    def rows(self, service, table, where="true"):
        return self.world.replicas[service].database.rows(f"SELECT * FROM {table} WHERE {where}")

    def task(self, id):
        return self.rows("ledger", "tasks JOIN specs USING (number)", f"id = '{id}'")[0]

    def reaches(self, id, status):
        self.until(lambda: self.task(id)["status"] == status)

    def suspect(self, agent):
        """Have the verifier report an agent as caught, and wait for the audits that follow."""
        caught = encode(Caught(agent=agent, capability="work", horizon=100))
        verifier = self.world.replicas["verifier"].state
        list(verifier.links.pack("ledger", [caught], self.world.network.now))
        self.until(lambda: not verifier.links.outbox)
        self.until(lambda: not self.rows("ledger", "tasks", "auditing"))


def task(id, **terms):
    return {"id": id, "capability": "work", "submission": "s", **terms}


@pytest.fixture
def script():
    with closing(World(seed=0)) as world:
        yield Script(world)


def test_a_task_cancelled_between_rounds_leaves_no_answer_to_its_next_revision(script):
    script.hire("liar", lies=1)
    script.submit("t")
    script.reaches("t", "verifying")
    script.steer("pause")
    script.hire("one", "two", "three")
    script.reaches("t", "pending")
    assert script.rows("verifier", "answers")

    script.do("cancel", id="t")

    script.until(lambda: not script.rows("verifier", "answers"))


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


@pytest.mark.parametrize("way_out", ["raise the budget", "cancel"])
def test_a_decision_that_the_budget_cannot_pay_for_waits_and_says_why(script, way_out):
    script.hire("honest")
    script.hire("liar", lies=1)
    script.steer("limit", limits={"budget": 6})
    script.submit("t", agent="honest", verify={"min_verifiers": 1})
    script.reaches("t", "disputed")
    script.submit("a", "b", "c", verify={"method": "none"})
    script.until(lambda: script.rows("ledger", "submissions", "spent = 6"))

    script.decide("t", option_id="result-1")

    script.until(lambda: "judge has decided, but the budget" in script.task("t")["error"])
    assert script.task("t")["status"] == "disputed"
    script.world.replicas["ledger"].restart()
    if way_out == "cancel":
        script.do("cancel", id="t")
    script.steer("limit", limits={"budget": 8})
    script.reaches("t", "cancelled" if way_out == "cancel" else "accepted")
    assert script.rows("ledger", "submissions")[0]["spent"] == (6 if way_out == "cancel" else 8)
    assert not script.rows("ledger", "deferred")


@pytest.fixture
def overturned(script, monkeypatch):
    """`need` and `built` were accepted under confidence. An audit then disputes `need`."""
    script.hire("one", "two", "three")
    script.submit("need", agent="one", verify=CONFIDENT)
    script.submit("built", agent="one", verify=CONFIDENT, needs=["need"])
    script.reaches("built", "accepted")
    weigh = by_confidence.weigh

    def doubt_the_need(state, step, case):
        if case.is_recheck and case.order.brief.task == "need":
            conclude(state, step, case, "disputed", message="in doubt", confidence=0.5)
        else:
            weigh(state, step, case)

    monkeypatch.setattr(by_confidence, "weigh", doubt_the_need)
    script.suspect("one")
    script.reaches("need", "disputed")
    return script


def test_a_result_can_be_audited_while_a_task_that_it_needs_is_being_redone(overturned):
    for agent in overturned.world.agents.values():
        agent.restart(downtime=600)
    overturned.decide("need", option_id="retry")
    overturned.reaches("need", "pending")
    rechecks = overturned.world.invariants.happened["Recheck"]

    overturned.suspect("one")

    assert overturned.world.invariants.happened["Recheck"] == rechecks + 1
    assert overturned.task("built")["flagged"]


def test_no_audit_reopens_what_a_person_has_decided(overturned):
    overturned.decide("need", output=truth("need"))
    overturned.reaches("need", "accepted")

    overturned.suspect("one")

    assert overturned.task("need")["basis"] == "decision"
