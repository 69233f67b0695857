"""What the auctioneer and the verifier have in common: both hand work to agents."""

from collections import Counter
from typing import Any

from bidproof.market.leases import Lease, Leases
from bidproof.market.messages import Held, Order, Use, Used, WhatIsHeld
from bidproof.market.roster import Roster
from bidproof.protocol.work import Announcement, Award
from bidproof.runtime.config import Tuning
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
        self._runs: Counter[_Account] = Counter()
        self._claims: dict[_Account, dict[str, list[int]]] = {}

    def restore(self) -> None:
        self.leases.restore()

    def count_run(self, order: Order) -> None:
        self._runs[_account(order)] += 1

    def count_tokens(self, order: Order, lease: Lease, tokens: int) -> None:
        if tokens:
            self._claims.setdefault(_account(order), {}).setdefault(lease.owner, []).append(tokens)

    def report_use(self, step: Step) -> None:
        """It goes first, so that the ledger has counted a round's use before the round ends."""
        runs, claims = self._runs, self._claims
        uses = [
            Use(submission=key[0], number=key[1], runs=runs[key], claims=claims.get(key, {}))
            for key in dict.fromkeys((*runs, *claims))
        ]
        if uses:
            step.sent["ledger"].insert(0, Used(uses=uses))
            runs.clear()
            claims.clear()


def _account(order: Order) -> _Account:
    return order.submission, None if order.runs is None else order.number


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


def announcement(order: Order, auction: str) -> Announcement:
    return Announcement(auction=auction, **vars(order.brief))


def tell_work(
    state: Assigner, step: Step, order: Order, lease: Lease, model: type[Award], **more: Any
) -> None:
    """Send the award, or the verification request, that a lease stands for."""
    work = model(
        deployment=state.deployment,
        auction=lease.auction,
        task=order.brief.task,
        round=order.brief.round,
        agent=lease.agent,
        process=lease.process,
        price=lease.price,
        needs=order.needs,
        announcement=announcement(order, lease.auction),
        alone=lease.is_suspect,
        **more,
    )
    kind = "award" if lease.method == "execute" else "verification"
    if (presence := state.roster.online.get(lease.agent)) and presence.offer.packs:
        step.tell_packed(lease.agent, f"{kind}s", work)
    else:
        step.tell(lease.agent, kind, work)
