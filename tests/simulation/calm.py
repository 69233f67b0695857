"""A market with no faults, in which a batch is run to its end and counted."""

import json
from collections import Counter

from simulation.agents import Habits, truth
from simulation.scenario import hire
from simulation.world import World

_PATIENCE_SECONDS = 3000
_OPEN = "SELECT 1 FROM usage WHERE open_tasks > 0"
_SETTLED = """
SELECT id, status, cost, body FROM tasks JOIN specs USING (number)
LEFT JOIN answers ON task = number AND answers.work = tasks.work
"""


class CalmWorld(World):
    def __init__(self, seed):
        super().__init__(seed, calm=True)

    def hire(self, kind, count, *, price, slots=4, seconds=0.2, **habits):
        for name in (f"{kind}-{number}" for number in range(count)):
            hire(self, name, name, Habits(**habits), price=price, slots=slots, seconds=seconds)
        self.network.run_for(3)

    def run(self, count, requester="admin", prefix="t", **terms):
        """Returns the seconds that the tasks took."""
        began = self.network.now
        self.submit(count, requester, prefix, **terms)
        self.finish()
        return self.network.now - began

    def submit(self, count, requester="admin", prefix="t", **terms):
        if requester not in self.replicas["ledger"].state.principals:
            self.enroll(requester, "requester", requester)
        tasks = [{"id": f"{prefix}{n}", "capability": "work", **terms} for n in range(count)]
        self.ask(requester, "submit", {"tasks": tasks})

    def finish(self):
        for _ in range(10 * _PATIENCE_SECONDS):
            self.network.run_for(0.1)
            if not (self.unanswered or self.ledger.rows(_OPEN)):
                return
        raise AssertionError("the tasks never settle")

    def outcomes(self):
        """How many tasks are `right`, `wrong`, or of another status than accepted."""
        return Counter(map(_outcome, self.ledger.rows(_SETTLED)))

    def runs(self):
        return sum(agent.begun for agent in self.agents.values())


def _outcome(task):
    if task["status"] != "accepted":
        return task["status"]
    return "right" if json.loads(task["body"])["output"] == truth(task["id"]) else "wrong"
