"""Takes the answers of agents: unpacks them, and holds each against its lease."""

from collections.abc import Callable
from typing import Any, TypeVar

from bidproof.errors import BidproofError, Forbidden, Invalid, TooLarge
from bidproof.market.assignment import Assigner
from bidproof.market.leases import Lease
from bidproof.market.messages import Order, SignedAnswer
from bidproof.protocol.fields import check_field_count
from bidproof.protocol.files import content_hash
from bidproof.protocol.json_values import checked
from bidproof.protocol.keys import check_signature
from bidproof.protocol.limits import KIB
from bidproof.protocol.packs import Answers, AnswersTaken
from bidproof.protocol.replies import Done, Refusal
from bidproof.protocol.schemas import check_output
from bidproof.protocol.work import Result, Review, Signed, Verdict
from bidproof.runtime.core.step import Request, Step

H = TypeVar("H", bound=Assigner)

# Room for any honest spelling: an escape takes six bytes for one, and indentation some more.
_SPELLING_RATIO = 8
_SPELLING_BYTES = 4 * KIB


def unpacking(
    model: type[Signed], on_answer: Callable[[H, Step, Request[Any]], Done | Refusal]
) -> Callable[[H, Step, Request[Answers]], AnswersTaken]:
    """The rule for a pack of answers, given the rule for one."""

    def on_pack(state: H, step: Step, request: Request[Any]) -> AnswersTaken:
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
                one = Request(
                    sender, answer, raw, packed.signature, request.token, request.prepared
                )
                reply = on_answer(state, step, one)
            except BidproofError as error:
                bad_signature = error if isinstance(error, Forbidden) else None
                reply = Refusal.of(error)
            if isinstance(reply, Refusal):
                refused[place] = reply.error
        return AnswersTaken(refused=refused)

    return on_pack


def inspect(
    state: Assigner, order: Order, lease: Lease, request: Request[Result] | Request[Verdict]
) -> SignedAnswer | BidproofError:
    """The answer, or its fault. An executor may be anyone's code, so its checks are repeated."""
    body, brief = request.body, order.brief
    state.count_cost(order, lease, body)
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
        output = checked(body.output, "output")
        _check_not_padded(request.raw, body, len(output))
        if lease.method == "review":
            Review.from_python(body.output)
        else:
            check_output(brief.output_schema, body.output)
            compare = order.verify.compare
            compare.compared_part(body.output)
            if compare.by_field:
                check_field_count(compare.selection, body.output)
    except BidproofError as error:
        return error
    is_paid_for = body.reused and order.earlier is not None and lease.agent in order.earlier.paid
    return SignedAnswer(
        work=lease.work,
        kind="review" if lease.method == "review" else body.kind,
        agent=lease.agent,
        owner=lease.owner,
        family=state.principals[lease.agent].family,
        version=lease.version,
        round=brief.round,
        build=body.build,
        reused=body.reused,
        price=0 if is_paid_for else lease.price,
        result_hash=content_hash(output, body.files),
        output_bytes=len(output),
        files=body.files,
        body=request.raw.decode(),
        signature=request.signature,
    )


def _check_not_padded(raw: bytes, answer: Signed, output_bytes: int) -> None:
    """Signed bytes are stored as they came, spaces and unknown fields included."""
    spelled = (len(raw) - _SPELLING_BYTES) / _SPELLING_RATIO
    if spelled > output_bytes and spelled > (needed := len(answer.to_json())):
        raise TooLarge(
            f"the answer has {len(raw):,} bytes, but {needed:,} would do; leave out the spacing "
            "and the unknown fields"
        )
