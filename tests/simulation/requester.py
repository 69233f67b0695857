"""A requester with one submission, who keeps changing their mind about it."""

from datetime import UTC, datetime

from bidproof.protocol.replies import Refusal
from simulation.agents import truth

CONFIDENT = {"confidence": 0.9, "wait": 5}
_LIMITS = {"budget": 80, "max_runs": 30, "max_tokens": 300, "max_spend": 1}


class Requester:
    def __init__(self, world, name, submission):
        self.name = name
        self.submission = submission
        self.key = f"{name}/{submission}"
        self.acknowledged = []
        self.asks_approval = False
        self._world = world
        self._random = world.random
        self._written = 0
        self._is_limited = False
        self._may_submit = True
        # Each run leans its own way, or every run would be the same mild mixture.
        self._leanings = [self._random.choice([0, 1, 4]) for _ in range(4)]
        self._chances = {
            "needs": self._random.choice([0.2, 0.8]),
            "deadline": self._random.choice([0, 0.3]),
            "input": 0.03,
        }

    def limit_from_the_start(self):
        """Only a limit that precedes the tasks, and is never lowered, promises anything."""
        name, most = self._random.choice(list(_LIMITS.items()))
        limits = self._world.invariants.limits[self.key] = {name: self._random.randint(0, most)}
        self._is_limited, self._may_submit = True, False
        self._steer("limit", limits=limits, then=lambda _: setattr(self, "_may_submit", True))

    def act(self):
        steering = [self._cancel_one, self._retry_one, self._steer_all, self._change_limits]
        actions, weights = [self._submit_some, *steering], [5, *self._leanings]
        for action in self._random.choices(actions, weights, k=self._random.choice([1, 1, 4])):
            action()

    def submit(self, count, terms):
        """Send new tasks. `terms` makes those of one, given its id and the ids it may need."""
        tasks = []
        for _ in range(count if self._may_submit else 0):
            self._written += 1
            id = f"{self.submission}-{self._written}"
            earlier = [*self.acknowledged, *(task["id"] for task in tasks)]
            task = {"id": id, "capability": "work", "submission": self.submission, "timeout": 3}
            if self.asks_approval and self._random.random() < 0.3:
                task["approval"] = "Shall it run?"
            tasks.append(task | terms(id, earlier))

        def acknowledge(reply):
            assert not isinstance(reply, Refusal), reply
            self.acknowledged += [task.id for task in reply.tasks]

        self._world.ask(self.name, "submit", {"tasks": tasks}, then=acknowledge)

    def let_everything_finish(self):
        self._world.invariants.limits.pop(self.key, None)
        self._steer("limit", limits=dict.fromkeys(_LIMITS))
        self._steer("resume")

    def _submit_some(self):
        self.submit(self._random.randint(1, 3), self._any_terms)

    def _any_terms(self, id, earlier):
        random, now = self._random, self._world.network.now
        verify = {
            "method": random.choice(["recompute", "recompute", "review", "both", "none"]),
            "min_verifiers": random.choice([1, 2, 2, 3]),
            "threshold": random.choice([0.5, 0.5, 1]),
            "on_tie": random.choice(["reject", "majority"]),
            "on_dispute": random.choice(["decision", "decision", "fail"]),
            "wait": random.choice([1, 8]),
        }
        if verify["method"] == "recompute" and random.random() < 0.3:
            verify |= CONFIDENT
        elif verify["method"] == "recompute" and verify["wait"] == 8:
            verify["compare"] = {"by_field": True}
        optional = {
            "needs": random.sample(earlier[-6:], min(len(earlier), random.randint(1, 3))),
            "deadline": datetime.fromtimestamp(now + random.uniform(-1, 10), UTC).isoformat(),
            "priority": random.randint(-1, 1),
            "max_rounds": random.randint(1, 3),
            "input": "large " * 2000,
        }
        if verify["method"] in ("recompute", "both"):
            optional["expected"] = truth(id)
        chosen = {k: v for k, v in optional.items() if random.random() < self._chances.get(k, 0.2)}
        return {"verify": verify, **chosen}

    def _cancel_one(self):
        if self.acknowledged:
            id = self._random.choice(self.acknowledged[-6:])
            self._world.ask(self.name, "cancel", {"id": id})

    def _retry_one(self):
        query = """SELECT id, revision FROM tasks JOIN specs USING (number)
            WHERE submission = $1 AND status IN ('failed', 'cancelled', 'disputed')"""
        if ended := self._world.ledger.rows(query, self.submission):
            self._world.ask(self.name, "retry", dict(self._random.choice(ended)))

    def _steer_all(self):
        action = self._random.choice(["pause", "resume", "resume", "cancel", "retry", "retry"])
        statuses = self._random.sample(["failed", "disputed", "cancelled"], 2)
        self._steer(action, statuses=statuses)

    def _change_limits(self):
        if self._is_limited:
            limits = self._world.invariants.limits[self.key]
            for name in limits:
                limits[name] += self._random.randint(1, 30)
        else:
            name = self._random.choice(list(_LIMITS))
            limits = {name: self._random.choice([None, 0, 20, 100])}
        self._steer("limit", limits=limits)

    def _steer(self, action, then=lambda reply: None, **arguments):
        steer = {"submission": self.submission, "action": action, **arguments}
        self._world.ask(self.name, "steer", steer, then=then)
