"""A person who settles disputes: with the right answer, a retry or a failure."""

import json

from bidproof.decisions.views import FAIL, RETRY
from simulation.agents import truth


class Arbiter:
    def __init__(self, world):
        self._world = world
        self._keys = 0
        world.enroll("judge", "arbiter", "judge")

    def act(self):
        world, decisions = self._world, self._world.replicas["decisions"].database
        for (view,) in decisions.rows("SELECT view FROM decisions WHERE status = 'open'"):
            if not world.network.strikes(0.3):
                self._decide(json.loads(view))

    def _decide(self, decision):
        right = truth(decision["task_id"])
        results = decision["dispute"]["results"]
        options = [RETRY, FAIL, *(r["option_id"] for r in results if r["output"] == right)]
        choices = [{"output": right}, *({"option_id": option} for option in options)]
        self._keys += 1
        response = {
            "id": decision["id"],
            "expected_revision": decision["revision"],
            "idempotency_key": str(self._keys),
            **self._world.random.choice(choices),
        }
        self._world.ask("judge", "respond_and_accept", response)
