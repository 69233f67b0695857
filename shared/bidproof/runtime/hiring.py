"""What the auctioneer and the verifier have in common: both hand work to agents."""

from collections import Counter
from typing import Any

from bidproof.errors import BidproofError, Invalid
from bidproof.files import content_hash
from bidproof.runtime.config import Tuning
from bidproof.runtime.internal import Held, Order, Registered, SignedAnswer, Use, Used, WhatIsHeld
from bidproof.runtime.leases import Lease, Leases
from bidproof.runtime.roster import Roster
from bidproof.runtime.rules import Request, Step
from bidproof.runtime.state import State
from bidproof.schemas import check_output
from bidproof.values import checked
from bidproof.work import Announcement, Result, Review, Verdict


class Hirer(State):
    def __init__(self, tuning: Tuning, deployment: str) -> None:
        super().__init__(tuning, deployment)
        self.roster = Roster(self.principals, tuning.heartbeat_seconds)
        self.leases = Leases(tuning)
        self._runs: Counter[tuple[str, int | None]] = Counter()
        self._tokens: Counter[tuple[str, int | None]] = Counter()

    def restore(self) -> None:
        self.leases.restore()

    def count_use(self, order: Order, *, runs: int = 0, tokens: int = 0) -> None:
        if runs or tokens:
            key = (order.submission, None if order.runs is None else order.number)
            self._runs[key] += runs
            self._tokens[key] += tokens

    def report_use(self, step: Step) -> None:
        """It goes first, so that the ledger has counted a round's use before the round ends."""
        uses = [
            Use(submission=key[0], number=key[1], runs=runs, tokens=self._tokens[key])
            for key, runs in self._runs.items()
        ]
        if uses:
            step.sent["ledger"].insert(0, Used(uses=uses))
            self._runs.clear()
            self._tokens.clear()


def on_registered(state: Hirer, step: Step, registered: Registered) -> None:
    state.principals.put(registered.principal)
    state.roster.changed()
    if registered.principal.revoked:
        state.roster.online.pop(registered.principal.name, None)
        state.leases.void(registered.principal.name)


def on_resume(state: Hirer, step: Step) -> None:
    state.roster.resume(step.now)
    state.leases.resume(step.now)


def what_is_held(state: Hirer, now: float, question: WhatIsHeld) -> Held:
    lease = state.leases.find(question.agent, question.work)
    return Held(number=lease and lease.task, reviewing=bool(lease and lease.method == "review"))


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
    state.count_use(order, tokens=body.tokens)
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
        result_hash = content_hash(checked(body.output, "output"), body.files)
        if lease.method == "review":
            Review.from_python(body.output)
        else:
            check_output(brief.output_schema, body.output)
            order.verify.compare.compared_part(body.output)
    except BidproofError as error:
        return error
    return SignedAnswer(
        work=lease.work,
        kind="review" if lease.method == "review" else body.kind,
        agent=lease.agent,
        owner=lease.owner,
        family=state.principals[lease.agent].family,
        version=lease.version,
        round=brief.round,
        price=lease.price,
        result_hash=result_hash,
        files=body.files,
        body=request.raw.decode(),
        signature=request.signature,
    )
