"""Agents that speak the protocol, and lie, collude, pad, fail, postpone, hang and restart."""

from collections import defaultdict
from dataclasses import dataclass

from bidproof.protocol.files import content_hash
from bidproof.protocol.json_values import canonical
from bidproof.protocol.work import Bid, FailureReport, Offer, Quote, Verification
from bidproof_executor.rules import answer_body, is_review, work_of
from bidproof_ledger.sql.writes import WRITES

RING = "the ring"
# Ends the id of a task whose output has a list.
LIST = "-list"
GREEDY_PRICE = 10**9


def truth(task):
    return {"answer": task} | ({"items": [1, 2, 1]} if task.endswith(LIST) else {})


def lie(task, author):
    """The same from all agents of an owner, or from all owners of the ring."""
    return {"answer": task, "says": author} | ({"items": [2, 3]} if task.endswith(LIST) else {})


class Ring:
    """Owners that give one wrong answer, and tell each other when they are drawn."""

    def __init__(self, *, waits_for_the_draw=False):
        self.owners = set()
        self._waits = waits_for_the_draw
        self._drawn = defaultdict(set)

    def note(self, owner, award):
        if isinstance(award, Verification):
            self._drawn[award.task].add(owner)

    def dares(self, task):
        """One that waits is honest until two of its owners verify a task, and is never caught."""
        return not self._waits or len(self._drawn[task]) > 1


@dataclass
class Habits:
    """Each is a chance, but for the ring that it lies with."""

    lies: float = 0
    fails: float = 0
    restarts: float = 0
    gives_back: float = 0
    hangs: float = 0
    pads: float = 0
    overclaims: float = 0
    ring: Ring | None = None


class Agent:
    def __init__(self, world, name, owner, habits, *, price, asks=False, slots=None, seconds=None):
        self.name = name
        self.owner = owner
        self.habits = habits
        self._world = world
        self._network = world.network
        self._random = world.random
        self._seconds = seconds
        slots = slots or self._random.randint(1, 4)
        if habits.ring:
            habits.ring.owners.add(owner)
        self._quote = Quote(slots=slots, price=price, review_price=price // 2, ask=asks)
        self._starts = 0
        self.begun = 0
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
            self._start_next()
        elif kind in ("award", "verification"):
            self._take(message)

    def restart(self, downtime):
        self._starts += 1
        self._process = f"process-{self._starts}"
        self._held, self._taken = {}, set()
        self._queued, self._running = [], set()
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
        self.begun += 1
        if self.habits.ring:
            self.habits.ring.note(self.owner, award)
        if self._network.strikes(self.habits.fails / 4) or self._tends_to(self.habits.hangs):
            return
        if self._seconds is None:
            seconds = self._random.uniform(0, self._random.choice([0.05, 0.05, 1.5]))
            self._network.after(seconds, self._answer, work)
        else:
            self._queued.append(work)
            self._start_next()

    def _start_next(self):
        """With a set time for each job, it keeps to its slots, and does verifications first."""
        self._running &= self._held.keys()
        self._queued = [work for work in self._queued if work in self._held]
        self._queued.sort(key=lambda work: not isinstance(self._held[work], Verification))
        while self._queued and len(self._running) < self._quote.slots:
            self._running.add(work := self._queued.pop(0))
            self._network.after(self._seconds * self._random.uniform(0.8, 1.2), self._finish, work)

    def _finish(self, work):
        self._running.discard(work)
        self._answer(work)
        self._start_next()

    def _tends_to(self, chance):
        """A tactic, which unlike a fault outlasts the storm."""
        return chance and self._random.random() < chance

    def _fetch_needs(self, award):
        ledger, named = self._world.ledger, (award.announcement.requester, award.task)
        (task,) = ledger.rows("SELECT number FROM specs WHERE (requester, id) = ($1, $2)", *named)
        ledger.rows(WRITES["expose_needs"], task["number"], self.owner)

    def _answer(self, work):
        if not (award := self._held.get(work)):
            return
        verifying = isinstance(award, Verification)
        tokens = 10**9 if self._tends_to(self.habits.overclaims) else self._random.randint(0, 20)
        gives_back = self._tends_to(self.habits.gives_back)
        if gives_back or self._network.strikes(self.habits.fails):
            report = FailureReport(
                work=work,
                stage="verification" if verifying else "execution",
                failure_class="execution_error",
                message="it broke",
                tokens=tokens,
                spend_billionths=tokens * 10**6,
                retry_after=0 if gives_back else self._random.choice([None, 0, 2]),
            )
            verb, body = "failure", report.to_json()
        else:
            if self._network.strikes(self.habits.fails / 4):
                award = award.model_copy(update={"round": award.round + 1})
            verb = "verdict" if verifying else "result"
            body = answer_body(award, work, self._output(award), None, tokens, tokens * 10**6)
            body += b" " * 20_000 * self._tends_to(self.habits.pads)
        self._world.ask(
            self.name,
            verb,
            body,
            then=lambda _: self._held.pop(work, None),
            cares=lambda: work in self._held,
        )

    def _output(self, award):
        lying = self._random.random() < self.habits.lies
        if ring := self.habits.ring:
            lying &= ring.dares(award.task)
        output = lie(award.task, RING if ring else self.owner) if lying else truth(award.task)
        if is_review(award):
            approved = award.result_hash == content_hash(canonical(output), {})
            return {"approved": approved, "evidence": "I looked"}
        return output
