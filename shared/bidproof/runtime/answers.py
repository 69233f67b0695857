"""Takes the answers of agents: unpacks them, and holds each against its lease."""

from collections.abc import Callable
from typing import Any, TypeVar

from bidproof.errors import BidproofError, Forbidden, Invalid
from bidproof.files import content_hash
from bidproof.identity import check_signature
from bidproof.packs import Answers, AnswersTaken
from bidproof.replies import Done, Refusal
from bidproof.runtime.hiring import Hirer
from bidproof.runtime.internal import Order, SignedAnswer
from bidproof.runtime.leases import Lease
from bidproof.runtime.rules import Request, Step
from bidproof.schemas import check_output
from bidproof.values import checked
from bidproof.work import Result, Review, Signed, Verdict

H = TypeVar("H", bound=Hirer)


def unpacking(
    model: type[Signed], on_answer: Callable[[H, Step, Request[Any]], Done | Refusal]
) -> Callable[[H, Step, Request[Answers]], AnswersTaken]:
    """The rule for a pack of answers, given the rule for one."""

    def on_pack(state: H, step: Step, request: Request[Answers]) -> AnswersTaken:
        sender, refused = request.sender, {}
        bad_signature: Forbidden | None = None
        for place, packed in enumerate(request.body.answers):
            # Signatures are slow to check, so a pack gets no more checks than it has leases.
            try:
                if bad_signature:
                    raise bad_signature
                answer = model.from_json(raw := packed.body.encode())
                state.leases.require(sender.name, answer.work)
                check_signature(sender.public_key, raw, packed.signature)
                reply = on_answer(state, step, Request(sender, answer, raw, packed.signature))
            except BidproofError as error:
                bad_signature = error if isinstance(error, Forbidden) else None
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
