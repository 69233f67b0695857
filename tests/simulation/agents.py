"""Agents that speak the protocol, and lie, fail, postpone, hang, vanish and restart."""

from dataclasses import dataclass

from bidproof.files import content_hash
from bidproof.values import canonical
from bidproof.work import Bid, FailureReport, Offer, Quote, Verification
from bidproof_executor.rules import answer_body, is_review, work_of
from bidproof_ledger.store import SQL


def truth(task):
    return {"answer": task}


def lie(task, owner):
    """Agents of one owner collude. No two owners do, so no lie can win a fair vote."""
    return {"answer": task, "says": owner}


@dataclass
class Habits:
    """Each is a chance."""

    lies: float = 0
    fails: float = 0
    restarts: float = 0


class Agent:
    def __init__(self, world, name, owner, habits, *, price, asks=False):
        self.name = name
        self.owner = owner
        self.habits = habits
        self._world = world
        self._network = world.network
        self._random = world.random
        slots = self._random.randint(1, 4)
        self._quote = Quote(slots=slots, price=price, review_price=price // 2, ask=asks)
        self._starts = 0
        self.restart(downtime=0)
        self._network.after(self._random.random(), self._beat)

    def hear(self, kind, message):
        if self._network.now < self._away_until:
            return
        if kind == "announcement":
            price = None if self._network.strikes(0.2) else self._random.randint(0, 6)
            self._world.say(self.name, "bid", Bid(auction=message.auction, price=price).to_json())
        elif kind == "cancel":
            for work in message.work:
                self._held.pop(work, None)
        elif kind in ("award", "verification"):
            self._take(message)

    def restart(self, downtime):
        self._starts += 1
        self._process = f"process-{self._starts}"
        self._held, self._taken = {}, set()
        self._away_until = self._network.now + downtime

    def _beat(self):
        self._network.after(self._world.tuning.heartbeat_seconds, self._beat)
        if self._network.strikes(self.habits.restarts):
            self.restart(downtime=self._random.choice([0, 0, 6]))
        if self._network.now >= self._away_until:
            checks = {work for work, award in self._held.items() if isinstance(award, Verification)}
            offer = Offer(
                process=self._process,
                slots=self._quote.slots,
                capabilities={"work": self._quote},
                awards={work: "running" for work in self._held if work not in checks},
                verifications={work: "running" for work in self._held if work in checks},
            )
            self._world.say(self.name, "offer", offer.to_json())

    def _take(self, award):
        work = work_of(award)
        if award.process != self._process or work in self._taken:
            return
        self._taken.add(work)
        self._held[work] = award
        if award.needs:
            self._fetch_needs(award)
        if not self._network.strikes(self.habits.fails / 4):  # else it hangs
            seconds = self._random.uniform(0, self._random.choice([0.05, 0.05, 1.5]))
            self._network.after(seconds, self._answer, work)

    def _fetch_needs(self, award):
        ledger, named = self._world.ledger, (award.announcement.requester, award.task)
        (task,) = ledger.rows("SELECT number FROM specs WHERE (requester, id) = ($1, $2)", *named)
        ledger.rows(SQL["expose_needs"], task["number"], self.owner)

    def _answer(self, work):
        if not (award := self._held.get(work)):
            return
        verifying = isinstance(award, Verification)
        tokens = self._random.randint(0, 20)
        if self._network.strikes(self.habits.fails):
            report = FailureReport(
                work=work,
                stage="verification" if verifying else "execution",
                failure_class="execution_error",
                message="it broke",
                tokens=tokens,
                retry_after=self._random.choice([None, 0, 2]),
            )
            verb, body = "failure", report.to_json()
        else:
            if self._network.strikes(self.habits.fails / 4):
                award = award.model_copy(update={"round": award.round + 1})
            verb = "verdict" if verifying else "result"
            body = answer_body(award, work, self._output(award), tokens=tokens)
        self._world.ask(
            self.name,
            verb,
            body,
            then=lambda _: self._held.pop(work, None),
            cares=lambda: work in self._held,
        )

    def _output(self, award):
        lying = self._random.random() < self.habits.lies
        output = lie(award.task, self.owner) if lying else truth(award.task)
        if is_review(award):
            approved = award.result_hash == content_hash(canonical(output), {})
            return {"approved": approved, "evidence": "I looked"}
        return output
