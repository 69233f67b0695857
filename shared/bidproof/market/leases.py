"""Work that agents hold, for as long as their heartbeats show it."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from bidproof.errors import Conflict
from bidproof.market.messages import Order, Trace
from bidproof.market.roster import OnlineAgent
from bidproof.market.run_monitoring import RunOutcome, note_end
from bidproof.protocol.work import Cancel, FailureReport, Offer, Signed, work_id
from bidproof.runtime.config import Tuning
from bidproof.runtime.core.step import Step
from bidproof.runtime.core.tables import Table

# Work may queue at its agent behind longer jobs. Past this its `timeout` runs regardless.
_MAX_QUEUE_SECONDS = 600
# Work that went down with this many processes runs alone. Once may be a machine's power failing.
CRASHES_TO_ISOLATE = 2


@dataclass(slots=True)
class Lease:
    work: str
    task: int
    auction: str
    agent: str
    owner: str
    process: str
    capability: str
    version: str
    method: str  # execute, recompute or review
    price: int
    timeout: float
    granted_at: float
    told_at: float = 0
    expires_at: float = 0
    overdue_at: float = 0
    # False for one read back at a start, until its agent shows it again.
    witnessed: bool = False
    # These tell, if its agent's process dies, whether this work or some other killed it.
    is_suspect: bool = False  # so its agent was asked to run it alone
    can_isolate: bool = False
    ran_alone: bool = False
    had_company: bool = False
    trace: Trace | None = None

    def lost_with_process(self, how: str) -> "Loss":
        what = "ran nothing but this task" if self.ran_alone else "held the work"
        reason = f"{self.agent} {how} while it {what}"
        in_doubt = (
            (self.can_isolate and not self.ran_alone) if self.is_suspect else self.had_company
        )
        return Loss(self, reason, crashed=True, is_in_doubt=in_doubt)


class Loss(NamedTuple):
    lease: Lease
    reason: str
    crashed: bool = False
    # Other work in the process that went down may have been the cause.
    is_in_doubt: bool = False


Lost = list[Loss]


class Leases:
    def __init__(self, tuning: Tuning) -> None:
        self.by_work: Table[str, Lease] = Table("leases", Lease, "work")
        # Those whose agents may have more room than when a reader last cleared this.
        self.changed_owners: set[str] = set()
        self._tuning = tuning
        self._voided: set[str] = set()
        self._heard_at: dict[str, float] = {}
        self._by_agent: defaultdict[str, dict[str, Lease]] = defaultdict(dict)
        self._load: Counter[tuple[str, str]] = Counter()

    def restore(self) -> None:
        for lease in self.by_work.values():
            self._index(lease)

    def held_by(self, agent: str) -> int:
        return len(self._by_agent[agent])

    def room(self, agent: OnlineAgent) -> int:
        """How many more jobs an agent can be given, counting those that it offers to queue."""
        free = agent.slots - len(self._by_agent[agent.name])
        free_for_capability = agent.quote.slots - self._load[agent.name, agent.capability]
        return min(free, free_for_capability) + agent.quote.queue

    def grant(
        self,
        step: Step,
        order: Order,
        auction: str,
        agent: OnlineAgent,
        method: str,
        price: int,
        *,
        alone: bool,
    ) -> Lease:
        brief, now = order.brief, step.now
        lease = Lease(
            work=work_id(auction, brief.task, brief.round, agent.name),
            task=order.number,
            auction=auction,
            agent=agent.name,
            owner=agent.owner,
            process=agent.process,
            capability=brief.capability,
            version=agent.quote.version,
            method=method,
            price=price,
            timeout=brief.timeout,
            granted_at=now,
            told_at=now,
            witnessed=True,
            is_suspect=alone,
            can_isolate=agent.isolates,
            trace=order.trace,
        )
        if other := next(iter(self._by_agent[agent.name].values()), None):
            lease.had_company = other.had_company = True  # any further one is marked already
        self._renew(lease, now, restart_timeout=True)
        self._index(self.by_work.put(lease))
        return lease

    def find(self, agent: str, work: str) -> Lease | None:
        return self._by_agent[agent].get(work)

    def require(self, agent: str, work: str) -> Lease:
        if lease := self.find(agent, work):
            return lease
        raise Conflict(
            f"{agent} does not hold {work}: it was answered already, taken back, or never given",
            reason="not_held",
            about=work,
        )

    def release(
        self, step: Step, lease: Lease, outcome: RunOutcome, said: Signed | FailureReport | None
    ) -> None:
        note_end(step, lease, outcome, said)
        self.by_work.drop(lease.work)
        self.changed_owners.add(lease.owner)
        del self._by_agent[lease.agent][lease.work]
        self._load[lease.agent, lease.capability] -= 1

    def revoke(self, step: Step, lease: Lease, outcome: RunOutcome = "withdrawn") -> None:
        """Release a lease, and tell its agent to stop."""
        self.release(step, lease, outcome, None)
        step.tell(lease.agent, "cancel", Cancel(work=[lease.work]).to_json())

    def heartbeat(
        self, step: Step, agent: str, offer: Offer, holding: Mapping[str, str]
    ) -> tuple[Lost, list[Lease]]:
        """Renew what an agent shows. Return the leases it has lost, and those to tell it again."""
        held = self._by_agent[agent]
        lost: Lost = []
        unheard = []
        self._heard_at[agent] = step.now
        shown = len(offer.awards) + len(offer.verifications)
        for lease in held.values():
            if lease.process != offer.process:
                lost.append(lease.lost_with_process("restarted"))
                continue
            lease.had_company = len(held) > 1 or shown > (lease.work in holding)
            lease.ran_alone = lease.work == offer.alone
            if lease.work in holding:
                lease.witnessed = True
                queued = holding[lease.work] == "queued"
                patient = step.now - lease.granted_at < _MAX_QUEUE_SECONDS
                self._renew(lease, step.now, restart_timeout=queued and patient)
            elif step.now - lease.told_at >= self._tuning.heartbeat_seconds / 2:
                lease.told_at = step.now
                unheard.append(lease)
        if stale := [work for work in holding if work not in held]:
            step.tell(agent, "cancel", Cancel(work=stale).to_json())
        return lost, unheard

    def expired(self, now: float) -> Lost:
        lost: Lost = []
        for lease in self.by_work.values():
            if lease.agent in self._voided:
                lost.append(Loss(lease, f"{lease.agent} was revoked"))
            elif now > lease.expires_at and self._is_alive(lease.agent, now):
                lost.append(Loss(lease, f"{lease.agent} went silent on the work that it held"))
            elif now > lease.expires_at:
                lost.append(lease.lost_with_process("went silent"))
            elif now > lease.overdue_at:
                late = f"{lease.agent} ran past the timeout of {lease.timeout:g} s"
                lost.append(Loss(lease, late))
        return lost

    def witness(self, agent: str) -> None:
        for lease in self._by_agent[agent].values():
            lease.witnessed = agent not in self._voided

    def void(self, agent: str) -> None:
        """Have a revoked agent's leases end at the next tick, at no cost to their tasks."""
        self._voided.add(agent)
        for lease in self._by_agent[agent].values():
            lease.witnessed = False

    def resume(self, now: float) -> None:
        """An outage of ours does not cost agents their leases."""
        for lease in self.by_work.values():
            self._renew(lease, now, restart_timeout=True)

    def _is_alive(self, agent: str, now: float) -> bool:
        return now - self._heard_at.get(agent, 0) < 2 * self._tuning.heartbeat_seconds

    def _renew(self, lease: Lease, now: float, *, restart_timeout: bool) -> None:
        lease.expires_at = now + self._tuning.lease_seconds
        if restart_timeout:
            lease.overdue_at = lease.expires_at + lease.timeout

    def _index(self, lease: Lease) -> None:
        self._by_agent[lease.agent][lease.work] = lease
        self._load[lease.agent, lease.capability] += 1
