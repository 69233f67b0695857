"""The real rules of all services, in a world without faults, driven one request at a time."""

import json
from datetime import UTC, datetime

from simulation.agents import lie, truth

from bidproof.market.messages import Caught, WhyWaiting
from bidproof.protocol.replies import Refusal
from bidproof.protocol.work import Bid, FailureReport, Offer, Quote, Verification
from bidproof.runtime.core.messages import encode
from bidproof_auctioneer.rules.status import describe
from bidproof_executor.rules import answer_body, is_review, work_of
from bidproof_ledger.queries.money import view_of
from bidproof_ledger.rows.submissions import Submission
from bidproof_ledger.sql.reads import SQL
from bidproof_ledger.sql.writes import WRITES

UNCHECKED = {"method": "none"}
ONE_CHECK = {"min_verifiers": 1}
REVIEWED = {"method": "review", "min_verifiers": 1}

# Enough for a message to pass through every service, and for each of them to tick.
_SETTLE_SECONDS = 0.3


def task(id, **terms):
    return {"id": id, "capability": "work", "submission": "s", **terms}


class Script:
    """Tasks are the admin's unless a sender is named, and are of the submission `s`."""

    def __init__(self, world):
        self.world = world
        self.settle()
        self.enroll("judge", "arbiter")

    @property
    def now(self):
        return self.world.network.now

    def after(self, seconds):
        return datetime.fromtimestamp(self.now + seconds, UTC).isoformat()

    def wait(self, seconds):
        """Let simulated time pass."""
        self.world.network.run_for(seconds)

    def settle(self):
        self.wait(_SETTLE_SECONDS)

    def until(self, condition):
        """Return the simulated seconds that it took."""
        start = self.now
        for _ in range(6000):
            if condition():
                return self.now - start
            self.wait(0.02)
        raise AssertionError("it never happens")

    def reaches(self, id, status):
        return self.until(lambda: self.status(id) == status)

    # What people and agents do.

    def ask(self, verb, sender, body):
        replies = []
        self.world.ask(sender, verb, body, then=replies.append)
        self.until(lambda: replies)
        return replies[0]

    def do(self, verb, sender="admin", **body):
        reply = self.ask(verb, sender, body)
        assert not isinstance(reply, Refusal), reply
        return reply

    def refusal(self, verb, sender="admin", **body):
        reply = self.ask(verb, sender, body)
        assert isinstance(reply, Refusal), reply
        return f"{reply.error.code}: {reply.error.message}"

    def enroll(self, name, role, owner=None, **registration):
        self.world.enroll(name, role, owner or name, **registration)
        services = self.world.replicas.values()
        self.until(lambda: all(name in service.state.principals for service in services))

    def hire(self, *names, owner=None, score=1.0, pools=(), **traits):
        """Bring `Puppet`s online, each its own owner by default. Returns the one, or a list."""
        for name in names:
            self.enroll(name, "agent", owner, capabilities={"work": score}, pools=list(pools))
        for name in names:
            self.world.agents[name] = Puppet(self, name, owner or name, **traits)
        self.settle()
        hired = [self.world.agents[name] for name in names]
        return hired if len(hired) > 1 else hired[0]

    def submit(self, *ids, sender="admin", **terms):
        return self.do("submit", sender, tasks=[task(id, **terms) for id in ids])

    def start(self, *ids, **terms):
        """Submit tasks, and let them get as far as they can without any timer running out."""
        self.submit(*ids, **terms)
        self.settle()

    def complete(self, *ids, **terms):
        """Have tasks accepted, one after another."""
        for id in ids:
            self.submit(id, **terms)
            self.reaches(id, "accepted")
        self.settle()

    def prove(self, agent):
        """Have an agent earn trust on 20 known answers, with a checker that then leaves."""
        checker = self.hire("proctor", slots=20)
        terms = {"agent": agent, "verify": {"confidence": 0.9}}
        known = [task(id := f"known-{n}", expected=truth(id), **terms) for n in range(20)]
        self.do("submit", tasks=known)
        self.until(lambda: not self.rows("ledger", "tasks", "status <> 'accepted'"))
        checker.leave()

    def steer(self, action, **arguments):
        self.do("steer", submission="s", action=action, **arguments)

    def decide(self, id, **choice):
        self.until(lambda: self._open_decisions(id))
        write = {"id": self.decision(id)["id"], "expected_revision": 1, "idempotency_key": "once"}
        self.do("respond_and_accept", "judge", **write, **choice)

    def suspect(self, agent):
        """Have the verifier report an agent as caught, and wait for the audits that follow."""
        caught = encode(Caught(agent=agent, capability="work", horizon=100))
        verifier = self.world.replicas["verifier"].state
        list(verifier.links.pack("ledger", [caught], self.now))
        self.until(lambda: not verifier.links.outbox)
        self.until(lambda: not self.rows("ledger", "tasks", "auditing"))

    def restart(self, service, downtime=0):
        self.world.replicas[service].restart(downtime)

    def tune_ledger(self, **settings):
        """Lasts until the ledger restarts."""
        ledger = self.world.replicas["ledger"].state
        ledger.tuning = ledger.tuning.model_copy(update=settings)

    # What can be seen.

    def rows(self, service, table, where="true"):
        return self.world.replicas[service].database.rows(f"SELECT * FROM {table} WHERE {where}")

    def task(self, id):
        return self.rows("ledger", "tasks JOIN specs USING (number)", f"id = '{id}'")[0]

    def status(self, id):
        return self.task(id)["status"]

    def statuses(self, *ids):
        return [self.status(id) for id in ids]

    def error(self, id):
        error = json.loads(self.task(id)["error"])
        return f"{error['failure_class']}: {error['message']}"

    def events(self, id):
        return [event["type"] for event in self._events(id)]

    def details(self, id, type):
        """Of each of a task's events of one type."""
        return [json.loads(event["detail"]) for event in self._events(id) if event["type"] == type]

    def winners(self, *ids):
        """Who was awarded each round of these tasks."""
        return [award["agent"] for id in ids for award in self.details(id, "awarded")]

    def votes(self, id, type="accepted"):
        """By agent, whether it agreed."""
        return {vote["agent"]: vote["agrees"] for vote in self.details(id, type)[-1]["votes"]}

    def earnings(self):
        accounts = self.rows("ledger", "accounts", "name LIKE 'agent:%' AND balance <> 0")
        return {row["name"].removeprefix("agent:"): row["balance"] for row in accounts}

    def submission(self):
        return self.rows("ledger", "submissions", "name = 's'")[0]

    def view(self):
        """The submission, as its requester sees it."""
        ledger = self.world.replicas["ledger"]
        (row,) = ledger.database.rows(SQL["submissions_by_key"], ["admin/s"])
        fields = ledger.database.storage.fields("submissions", row)
        return view_of(ledger.state, Submission.with_shares(fields, row["shares"]), changing=False)

    def log(self, kind):
        entries = self.rows("ledger", "log", f"kind = '{kind}' ORDER BY index")
        return [json.loads(row["entry"]) for row in entries]

    def decision(self, id):
        """The open one on a task."""
        (decision,) = self._open_decisions(id)
        return json.loads(decision["view"])

    def reason(self, service, id):
        """Why the auctioneer or the verifier says that a task waits."""
        replica, number = self.world.replicas[service], self.task(id)["number"]
        answer = replica.service.rules.questions[WhyWaiting]
        reason = answer(replica.state, self.now, WhyWaiting(numbers=[number])).reasons[number]
        return f"{reason.kind}: {reason.text}"

    def record(self, agent, requester="admin"):
        """An agent's record, as the auctioneer shows it."""
        state = self.world.replicas["auctioneer"].state
        return describe(state, state.principals[agent], [requester]).capabilities["work"]

    def _events(self, id):
        return self.rows("ledger", "events", f"task = {self.task(id)['number']} ORDER BY cursor")

    def _open_decisions(self, id):
        return self.rows("decisions", "decisions", f"task = '{id}' AND status = 'open'")


class Puppet:
    """An agent that answers at once or, if it `holds` its work, when a test tells it to.

    One that `lies` gives its owner's wrong answer, and rejects what it reviews.
    """

    def __init__(self, script, name, owner, *, lies=False, fails=False, holds=False, **quote):
        self.name, self.owner = name, owner
        self.lies, self.fails, self.holds = lies, fails, holds
        self.tokens, self.billionths = 0, None
        self.says = {}  # more fields of its answers
        self.is_deaf = False
        # All that it was ever told.
        self.awards, self.announcements, self.notices, self.cancelled = [], [], [], []
        self._script, self._world = script, script.world
        self._quote = Quote(**{"slots": 4, "price": 2, "review_price": 1, **quote})
        self._slots = self._quote.slots
        self._starts = 0
        self.restart(downtime=0)
        self._beat()

    @property
    def holding(self):
        return [award.task for award in self._held.values()]

    @property
    def ran(self):
        return [award.task for award in self.awards if not isinstance(award, Verification)]

    @property
    def checked(self):
        return [award.task for award in self.awards if isinstance(award, Verification)]

    def answer(self, id, output=None, **forged):
        """Answer its latest work on a task, even if that was taken back. Returns the reply."""
        award = self._latest(id)
        return self._say(award, *self._answer(award, output, **forged))

    def fail(self, id, retry_after=None, **more):
        award = self._latest(id)
        return self._say(award, *self._failure(award, retry_after, **more))

    def stop(self, why):
        """Take no work, or with None take it again."""
        self._quote = self._quote.model_copy(update={"stopped": why})
        self._offer()
        self._script.settle()

    def bid(self, price, auction=None):
        bid = Bid(auction=auction or self.announcements[-1].auction, price=price)
        reply = self._script.ask("bid", self.name, bid.to_json())
        self._script.settle()
        return reply

    def restart(self, downtime):
        """Lose all work, and say nothing for a time."""
        self._starts += 1
        self._held = {}
        self._away_until = self._script.now + downtime

    def leave(self):
        self._slots = 0
        self._offer()
        self._script.settle()

    def hear(self, kind, message):
        if self.is_deaf or self._script.now < self._away_until:
            return
        if kind == "announcement":
            self.announcements.append(message)
        elif kind == "notice":
            self.notices.append(message)
        elif kind == "cancel":
            self.cancelled += [self._held.pop(w).task for w in message.work if w in self._held]
        elif kind in ("award", "verification") and message not in self.awards:
            self._take(message)

    def _take(self, award):
        self.awards.append(award)
        self._held[work_of(award)] = award
        if award.needs:  # the ledger notes who has fetched them
            number = self._script.task(award.task)["number"]
            self._world.ledger.rows(WRITES["expose_needs"], number, self.owner)
        if not self.holds:
            verb, body = self._failure(award) if self.fails else self._answer(award)
            self._world.ask(self.name, verb, body, then=lambda _: self._drop(award))

    def _say(self, award, verb, body):
        self._drop(award)
        reply = self._script.ask(verb, self.name, body)
        self._script.settle()
        return reply

    def _drop(self, award):
        self._held.pop(work_of(award), None)

    def _latest(self, id):
        return [award for award in self.awards if award.task == id][-1]

    def _answer(self, award, output=None, **forged):
        if output is None and is_review(award):
            output = {"approved": not self.lies, "evidence": f"{self.name} looked"}
        elif output is None:
            output = lie(award.task, self.owner) if self.lies else truth(award.task)
        signed = award.model_copy(update=forged)
        body = answer_body(signed, work_of(award), output, None, self.tokens, self.billionths)
        if self.says:
            body = json.dumps(json.loads(body) | self.says).encode()
        return "verdict" if isinstance(award, Verification) else "result", body

    def _failure(self, award, retry_after=None, **more):
        report = FailureReport(
            work=work_of(award),
            stage="verification" if isinstance(award, Verification) else "execution",
            failure_class="execution_error",
            message="it broke",
            tokens=self.tokens,
            spend_billionths=self.billionths,
            retry_after=retry_after,
            **more,
        )
        return "failure", report.to_json()

    def _beat(self):
        self._world.network.after(self._world.tuning.heartbeat_seconds, self._beat)
        if self._script.now >= self._away_until:
            self._offer()

    def _offer(self):
        checks = {work for work, award in self._held.items() if isinstance(award, Verification)}
        offer = Offer(
            process=f"process-{self._starts}",
            slots=self._slots,
            capabilities={"work": self._quote},
            awards={work: "running" for work in self._held if work not in checks},
            verifications={work: "running" for work in self._held if work in checks},
        )
        self._world.say(self.name, "offer", offer.to_json())
