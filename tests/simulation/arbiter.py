"""A person who settles disputes: with the right answer, a retry or a failure.

They also approve and refuse tasks, and now and then send such a response back.
"""

import json

from bidproof.decisions.views import FAIL, RETRY
from bidproof.protocol.approvals import APPROVE, REFUSE
from simulation.agents import truth

UNDECIDED = "status IN ('open', 'pending_review', 'needs_reconsideration')"


class Arbiter:
    def __init__(self, world):
        self._world = world
        self._keys = 0
        world.enroll("judge", "arbiter", "judge")

    def act(self):
        world, decisions = self._world, self._world.replicas["decisions"].database
        for (view,) in decisions.rows(f"SELECT view FROM decisions WHERE {UNDECIDED}"):
            if not world.network.strikes(0.3):
                decision = json.loads(view)
                (self._approve if decision.get("approval") else self._decide)(decision)

    def _approve(self, decision):
        random = self._world.random
        if decision["status"] == "pending_review":
            verdict = "accept" if random.random() < 0.9 else "reconsider"
            self._write("review_decision", decision, verdict=verdict, reason="So")
        else:
            self._write("respond", decision, option_id=APPROVE if random.random() < 0.8 else REFUSE)

    def _decide(self, decision):
        right = truth(decision["task_id"])
        results = decision["dispute"]["results"]
        options = [RETRY, FAIL, *(r["option_id"] for r in results if r["output"] == right)]
        choices = [{"output": right}, *({"option_id": option} for option in options)]
        self._write("respond_and_accept", decision, **self._world.random.choice(choices))

    def _write(self, verb, decision, **fields):
        self._keys += 1
        write = {
            "id": decision["id"],
            "expected_revision": decision["revision"],
            "idempotency_key": str(self._keys),
        }
        self._world.ask("judge", verb, write | fields)
