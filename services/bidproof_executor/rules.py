"""What an executor checks before and after it runs a handler, and what it signs."""

import json
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

from pydantic import BaseModel
from pydantic_core import PydanticSerializationError, to_json

from bidproof.agent.job import Failure
from bidproof.errors import BidproofError
from bidproof.protocol.files import FileRef, content_hash
from bidproof.protocol.json_values import canonical, checked, sha256
from bidproof.protocol.principals import Principal
from bidproof.protocol.schemas import check_output
from bidproof.protocol.work import Award, ModelCall, Need, Review, Verification, work_id

# Enough queued work to stay busy while the next awards are on their way.
_QUEUE_SECONDS = 0.25
_LONGEST_QUEUE = 256


def work_of(award: Award) -> str:
    return work_id(award.auction, award.task, award.round, award.agent)


def is_review(award: Award) -> bool:
    return isinstance(award, Verification) and award.method == "review"


def check_award(award: Award, me: Principal, deployment: str, handlers: Collection[str]) -> None:
    """Refuse work that this agent was not properly given, or may not do."""
    announced, capability = award.announcement, award.announcement.capability
    score = me.capabilities.get(capability)
    verifying = isinstance(award, Verification)
    if (award.auction, award.task, award.round) != (
        announced.auction,
        announced.task,
        announced.round,
    ):
        problem = "the award does not match its announcement"
    elif (award.agent, award.deployment) != (me.name, deployment):
        problem = f"the award is not for {me.name} in this deployment"
    elif score is None:
        problem = f"{me.name} is not registered for {capability}"
    elif score < announced.min_score and not verifying:
        problem = f"{me.name} scores {score:g} for {capability}, below {announced.min_score:g}"
    elif capability not in handlers:
        problem = (
            f"{me.name} has no {'reviewer' if is_review(award) else 'handler'} for {capability}"
        )
    elif isinstance(award, Verification) and award.method not in ("recompute", "review"):
        problem = f"{me.name} cannot verify by {award.method}"
    else:
        return
    raise Failure(problem, "policy_rejection")


def check_needs(award: Award, needs: Sequence[Need]) -> None:
    """Refuse results that are not exactly those that the award names."""
    required = [need.id for need in award.needs]
    received = [need.id for need in needs]
    if len(set(required)) < len(required) or len(set(received)) < len(received):
        problem = "a required input is repeated"
    elif missing := set(required) - set(received):
        problem = f"the required input {min(missing)!r} is missing"
    elif [_hash(n.output, n.files) for n in needs] != [n.result_hash for n in award.needs]:
        problem = "the required inputs are not the results that the award names"
    else:
        return
    raise Failure(problem, "dependency_failure")


def check_input(award: Award, input: Any) -> None:
    try:
        input_hash = _hash(input, award.announcement.files)
    except BidproofError as error:
        raise Failure(f"cannot read its input: {error}", "dependency_failure") from None
    if input_hash != award.announcement.input_hash:
        raise Failure("the input does not have the hash that the award names", "dependency_failure")


def answer_key(award: Award, input: Any) -> str:
    """Equal for two pieces of work if one answer serves both, given the same build.

    The input has passed `check_input`.
    """
    brief = award.announcement
    input_hash = brief.input_hash
    if isinstance(input, dict) and ("" in input.values() or None in input.values()):
        # So that an empty column changes nothing.
        filled = {name: value for name, value in input.items() if value not in ("", None)}
        input_hash = _hash(filled, brief.files)
    asked = [
        [award.deployment, award.agent, brief.requester, brief.capability, brief.row],
        input_hash,
        [need.result_hash for need in award.needs],
        [brief.output_schema, brief.objective, brief.parent and brief.parent.partition("~")[0]],
        award.feedback,
        [award.result_hash] if isinstance(award, Verification) and is_review(award) else None,
    ]
    # All but a schema is texts and lists, which have only one spelling.
    return sha256(to_json(asked) if brief.output_schema is None else canonical(asked))


def check_reviewed(request: Verification, output: Any, files: Mapping[str, FileRef]) -> None:
    if _hash(output, files) != request.result_hash:
        raise Failure("the result is not the one that the request names", "dependency_failure")


def as_output(award: Award, returned: Any) -> Any:
    """A copy of what a handler or reviewer returned, as plain JSON."""
    try:
        if is_review(award) and isinstance(returned, bool):
            returned = Review(approved=returned)
        if isinstance(returned, BaseModel):
            returned = returned.model_dump(mode="json", by_alias=True)
        returned = _plain_copy(returned)
        return Review.from_python(returned).model_dump() if is_review(award) else returned
    except (BidproofError, ValueError) as error:
        raise Failure(str(error), "invalid_output") from None


def check_against_schema(award: Award, output: Any) -> None:
    try:
        if not is_review(award):
            check_output(award.announcement.output_schema, output)
    except (BidproofError, ValueError) as error:
        raise Failure(str(error), "invalid_output") from None


def _plain_copy(output: Any) -> Any:
    """Its keys keep their order, which the canonical form would lose."""
    spelled = checked(output, "output")
    with suppress(PydanticSerializationError):  # as for a dict whose keys are also its attributes
        spelled = to_json(output)
    return json.loads(spelled)


def answer_body(
    award: Award,
    work: str,
    output: Any,
    files: Mapping[str, FileRef] | None = None,
    tokens: int = 0,
    spend_billionths: int | None = None,
    *,
    build: str | None = None,
    reused: bool = False,
    extra_calls: int = 0,
    model_calls: Sequence[ModelCall] = (),
) -> bytes:
    """The bytes to sign. A handler supplies the content alone, and the rest is set here."""
    optional = {
        "needs": award.needs,
        "files": files,
        "tokens": tokens,
        "build": build,
        "reused": reused,
        "extra_calls": extra_calls,
        "model_calls": model_calls,
        "result_hash": isinstance(award, Verification) and award.result_hash,
    }
    return to_json(
        {
            "kind": "verdict" if isinstance(award, Verification) else "result",
            "deployment": award.deployment,
            "requester": award.announcement.requester,
            "task": award.task,
            "round": award.round,
            "agent": award.agent,
            "auction": award.auction,
            "work": work,
            "input_hash": award.announcement.input_hash,
            "output": output,
            **{name: value for name, value in optional.items() if value},
            **({} if spend_billionths is None else {"spend_billionths": spend_billionths}),
        }
    )


def queue_length(slots: int, seconds_per_job: float | None) -> int:
    """How many jobs to hold beyond the slots: none unless they are quick.

    A power of two, so that small changes in speed do not change the offer.
    """
    if seconds_per_job is None or seconds_per_job > _QUEUE_SECONDS / 2:
        return 0
    jobs = min(int(slots * _QUEUE_SECONDS / max(seconds_per_job, 1e-6)), _LONGEST_QUEUE)
    return 1 << jobs.bit_length() >> 1


def _hash(value: Any, files: Mapping[str, FileRef]) -> str:
    return content_hash(canonical(value), files)
