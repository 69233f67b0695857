"""What the auctioneer and the verifier have in common: both hand work to agents."""

from typing import Any

from msgspec.structs import asdict

from bidproof.market.leases import Lease, Leases
from bidproof.market.messages import AgentUse, Held, Order, Use, Used, WhatIsHeld
from bidproof.market.roster import Roster
from bidproof.protocol.work import FailureReport, Signed
from bidproof.runtime.config import Tuning
from bidproof.runtime.core.codec import to_json
from bidproof.runtime.core.messages import Registered
from bidproof.runtime.core.state import State
from bidproof.runtime.core.step import Step

_Account = tuple[str, int | None]


class Assigner(State):
    def __init__(self, tuning: Tuning, deployment: str) -> None:
        super().__init__(tuning, deployment)
        self.roster = Roster(self.principals, tuning.heartbeat_seconds)
        self.leases = Leases(tuning)
        # By submission and, where runs are reserved, by task.
        self._tallies: dict[_Account, dict[str, AgentUse]] = {}

    def restore(self) -> None:
        self.leases.restore()

    def note_set_aside(self, sender: str) -> None:
        """Or its loss would pass for one of a restart, cost no round, and repeat for ever."""
        self.leases.witness(sender)

    def count_run(self, order: Order, lease: Lease) -> None:
        tally = self._tally(order, lease)
        tally.runs += 1
        tally.asked += lease.price

    def count_cost(self, order: Order, lease: Lease, said: Signed | FailureReport) -> None:
        tally = self._tally(order, lease)
        if isinstance(said, Signed) and lease.method != "review":
            tally.builds[lease.capability] = said.build or lease.version
        # Only the rows of a batch may be answered from what an agent holds.
        if isinstance(said, Signed) and said.reused and order.brief.row is not None:
            tally.reused += 1
            tally.asked -= lease.price
        else:
            tally.reports.append((said.tokens, said.spend_billionths))
            # Where runs are limited none is allowed, so this word cannot use up a limit.
            if said.extra_calls and order.runs is None:
                tally.runs += said.extra_calls
                tally.reports += [
                    (0, None if said.spend_billionths is None else 0)
                ] * said.extra_calls

    def count_failure(
        self, order: Order, lease: Lease, report: FailureReport, *, is_first: bool
    ) -> None:
        """Work that is given back untouched is no run.

        That is the agent's word, and takes back only its own run. Where runs are limited it holds
        once for a task, so that the limit still ends an agent that gives work back for ever.
        """
        has_cost = report.tokens or report.spend_billionths or report.extra_calls
        is_bounded = order.runs is None or is_first or report.cannot_do
        if report.no_run and is_bounded and not has_cost:
            tally = self._tally(order, lease)
            tally.not_run += 1
            tally.asked -= lease.price
        else:
            self.count_cost(order, lease, report)

    def report_use(self, step: Step) -> None:
        """It goes first, so that the ledger has counted a round's use before the round ends."""
        uses = [
            Use(
                submission=submission,
                number=number,
                runs=sum(tally.runs for tally in tallies.values()),
                agents=tallies,
            )
            for (submission, number), tallies in self._tallies.items()
        ]
        if uses:
            step.sent["ledger"].insert(0, Used(uses=uses))
            self._tallies.clear()

    def _tally(self, order: Order, lease: Lease) -> AgentUse:
        account = order.submission, None if order.runs is None else order.number
        tallies = self._tallies.setdefault(account, {})
        if lease.agent not in tallies:
            tallies[lease.agent] = AgentUse(lease.owner)
        return tallies[lease.agent]


def on_registered(state: Assigner, step: Step, registered: Registered) -> None:
    state.principals.put(registered.principal)
    state.roster.changed()
    if registered.principal.revoked:
        state.roster.online.pop(registered.principal.name, None)
        state.leases.void(registered.principal.name)


def on_resume(state: Assigner, step: Step) -> None:
    state.roster.resume(step.now)
    state.leases.resume(step.now)


def what_is_held(state: Assigner, now: float, question: WhatIsHeld) -> Held:
    lease = state.leases.find(question.agent, question.work)
    return Held(number=lease and lease.task, reviewing=bool(lease and lease.method == "review"))


def announcement(order: Order, auction: str) -> dict[str, Any]:
    """The fields of an `Announcement`."""
    return asdict(order.brief) | {"auction": auction}


def tell_work(state: Assigner, step: Step, order: Order, lease: Lease, **more: Any) -> None:
    """Send the `Award`, or the `Verification`, that a lease stands for."""
    work = {
        "deployment": state.deployment,
        "auction": lease.auction,
        "task": order.brief.task,
        "round": order.brief.round,
        "agent": lease.agent,
        "process": lease.process,
        "price": lease.price,
        "needs": order.needs,
        "announcement": announcement(order, lease.auction),
        "feedback": (),
        "alone": lease.is_suspect,
        "one_call": order.runs is not None,
        **more,
    }
    kind = "award" if lease.method == "execute" else "verification"
    if (presence := state.roster.online.get(lease.agent)) and presence.offer.packs:
        step.tell_packed(lease.agent, f"{kind}s", to_json(work))
    else:
        step.tell(lease.agent, kind, to_json(work))
