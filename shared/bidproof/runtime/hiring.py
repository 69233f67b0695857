"""What the auctioneer and the verifier have in common: both hand work to agents."""

from typing import Any

from bidproof.errors import BidproofError, Invalid
from bidproof.runtime.config import Tuning
from bidproof.runtime.internal import Held, Order, Registered, SignedAnswer, WhatIsHeld
from bidproof.runtime.leases import Lease, Leases
from bidproof.runtime.roster import Roster
from bidproof.runtime.rules import Request, Step
from bidproof.runtime.state import State
from bidproof.values import checked, sha256
from bidproof.work import Announcement, Result, Verdict


class Hirer(State):
    def __init__(self, tuning: Tuning, deployment: str) -> None:
        super().__init__(tuning, deployment)
        self.roster = Roster(self.principals, tuning.heartbeat_seconds)
        self.leases = Leases(tuning)

    def restore(self) -> None:
        self.leases.restore()


def on_registered(state: Hirer, step: Step, registered: Registered) -> None:
    state.principals.put(registered.principal)
    state.roster.changed()


def on_resume(state: Hirer, step: Step) -> None:
    state.roster.resume(step.now)
    state.leases.resume(step.now)


def what_is_held(state: Hirer, now: float, question: WhatIsHeld) -> Held:
    lease = state.leases.find(question.agent, question.work)
    return Held(number=lease and lease.task)


def announcement(order: Order, auction: str) -> Announcement:
    return Announcement(auction=auction, **vars(order.brief))


def assignment(state: Hirer, order: Order, lease: Lease) -> dict[str, Any]:
    """The fields of the award, or of the verification request, that a lease stands for."""
    return {
        "deployment": state.deployment,
        "auction": lease.auction,
        "task": order.brief.task,
        "round": order.brief.round,
        "agent": lease.agent,
        "process": lease.process,
        "price": lease.price,
        "needs": order.needs,
        "announcement": announcement(order, lease.auction),
    }


def inspect(
    state: Hirer, order: Order, lease: Lease, request: Request[Result] | Request[Verdict]
) -> SignedAnswer | BidproofError:
    """The answer, or its fault. An executor may be anyone's code, so its checks are repeated."""
    body, brief = request.body, order.brief
    awarded = {
        "deployment": state.deployment,
        "requester": brief.requester,
        "task": brief.task,
        "round": brief.round,
        "agent": lease.agent,
        "auction": lease.auction,
        "input_hash": brief.input_hash,
        "needs": order.needs,
    }
    if wrong := [name for name, value in awarded.items() if getattr(body, name) != value]:
        return Invalid(f"the {body.kind} differs from its award in {', '.join(wrong)}")
    try:
        result_hash = sha256(checked(body.output, "output"))
        order.verify.compare.compared_part(body.output)
    except BidproofError as error:
        return error
    return SignedAnswer(
        work=lease.work,
        kind=body.kind,
        agent=lease.agent,
        owner=lease.owner,
        round=brief.round,
        price=lease.price,
        result_hash=result_hash,
        body=request.raw.decode(),
        signature=request.signature,
    )
