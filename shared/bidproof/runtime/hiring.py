"""What the auctioneer and the verifier have in common: both hand work to agents."""

from collections import Counter
from collections.abc import Callable
from operator import attrgetter
from typing import Any, TypeVar

from bidproof.errors import BidproofError, Forbidden, Invalid
from bidproof.files import content_hash
from bidproof.identity import check_signature
from bidproof.packs import Answers, AnswersTaken
from bidproof.replies import Done, Refusal
from bidproof.runtime.config import Tuning
from bidproof.runtime.internal import Held, Order, Registered, SignedAnswer, Use, Used, WhatIsHeld
from bidproof.runtime.leases import Lease, Leases
from bidproof.runtime.roster import Roster
from bidproof.runtime.rules import Request, Step
from bidproof.runtime.state import State
from bidproof.schemas import check_output
from bidproof.values import checked
from bidproof.work import Announcement, Award, Result, Review, Signed, Verdict

H = TypeVar("H", bound="Hirer")

# What ties an answer to one run.
_TIES = ("deployment", "requester", "task", "round", "agent", "auction", "input_hash", "needs")
_ties_of = attrgetter(*_TIES)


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


def tell_work(
    state: Hirer, step: Step, order: Order, lease: Lease, model: type[Award], **more: Any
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
        **more,
    )
    kind = "award" if lease.method == "execute" else "verification"
    if (presence := state.roster.online.get(lease.agent)) and presence.offer.packs:
        step.tell_packed(lease.agent, f"{kind}s", work)
    else:
        step.tell(lease.agent, kind, work)


def unpacking(
    model: type[Signed], on_answer: Callable[[H, Step, Request[Any]], Done | Refusal]
) -> Callable[[H, Step, Request[Answers]], AnswersTaken]:
    """The rule for a pack of answers, given the rule for one."""

    def on_pack(state: H, step: Step, request: Request[Answers]) -> AnswersTaken:
        sender, refused = request.sender, {}
        forgery: Forbidden | None = None
        for place, packed in enumerate(request.body.answers):
            # Signatures are slow to check, so a pack gets no more checks than it has leases.
            try:
                if forgery:
                    raise forgery
                answer = model.from_json(raw := packed.body.encode())
                state.leases.require(sender.name, answer.work)
                check_signature(sender.public_key, raw, packed.signature)
                reply = on_answer(state, step, Request(sender, answer, raw, packed.signature))
            except BidproofError as error:
                forgery = error if isinstance(error, Forbidden) else None
                reply = Refusal.of(error)
            if isinstance(reply, Refusal):
                refused[place] = reply.error
        return AnswersTaken(refused=refused)

    return on_pack


def inspect(
    state: Hirer, order: Order, lease: Lease, request: Request[Result] | Request[Verdict]
) -> SignedAnswer | BidproofError:
    """The answer, or its fault. An executor may be anyone's code, so its checks are repeated."""
    body, brief = request.body, order.brief
    state.count_use(order, tokens=body.tokens)
    awarded = (
        state.deployment,
        brief.requester,
        brief.task,
        brief.round,
        lease.agent,
        lease.auction,
        brief.input_hash,
        order.needs,
    )
    if (stated := _ties_of(body)) != awarded:
        pairs = zip(_TIES, stated, awarded, strict=True)
        wrong = ", ".join(name for name, one, other in pairs if one != other)
        return Invalid(f"the {body.kind} differs from its award in {wrong}")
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
