"""Hands a dispute to the decisions service: the answers that compete, and their evidence."""

from pydantic_core import from_json

from bidproof.market.dispute_messages import Competitor, Disputed
from bidproof.market.messages import Assembly, SignedAnswer
from bidproof.protocol.compare import same_answer
from bidproof.protocol.limits import KIB
from bidproof.protocol.work import Review
from bidproof.runtime.core.step import Step
from bidproof_ledger.rows.tasks import TaskRecord
from bidproof_ledger.rules.review import field_disputes
from bidproof_ledger.state import LedgerState

_SHOWN_BYTES = 32 * KIB


def refer(state: LedgerState, step: Step, task: TaskRecord, assembly: Assembly | None) -> None:
    assert task.error
    task.was_disputed = True
    answers = state.fetched.answers.get(task.number, [])
    camps = sorted(alike(task, answers), key=len, reverse=True)
    if task.confidence:
        camps.sort(key=lambda camp: all(answer.work != task.work for answer in camp))
    inline = task.inline_input
    sizes = [*map(len, camps), 0, 0]
    reviews = [_reviews_of(task, camp[0], answers) for camp in camps]
    is_ahead = task.confidence > 0.5 if task.confidence else sizes[0] > sizes[1]
    # However many agents gave it, nobody who checked it found it right.
    is_rejected = reviews and reviews[0] and not any(each.approved for _, each in reviews[0])
    disputed = Disputed(
        number=task.number,
        revision=task.revision,
        requester=task.requester,
        task=task.id,
        submission=task.submission,
        capability=task.capability,
        input=inline and from_json(inline),
        input_omitted=inline is None,
        file_names=list(task.terms.files),
        reason=task.error.message,
        competitors=list(map(_competitor, camps, reviews)),
        has_leader=is_ahead and not is_rejected,
        confidence=task.confidence,
        owners=sorted({answer.owner for answer in answers}),
        output_schema=task.terms.output_schema,
        compare=task.terms.verify.compare,
    )
    if assembly and assembly.contested:
        disputed = field_disputes.narrowed(disputed, assembly)
    step.send("decisions", disputed)


def latest(answers: list[SignedAnswer]) -> list[SignedAnswer]:
    """Each owner's latest output."""
    outputs = (answer for answer in answers if answer.kind not in ("review", "assembly"))
    return list({answer.owner: answer for answer in outputs}.values())


def alike(task: TaskRecord, answers: list[SignedAnswer]) -> list[list[SignedAnswer]]:
    """Each owner's latest answer, grouped with those that it agrees with."""
    compare = task.terms.verify.compare
    camps: list[list[SignedAnswer]] = []
    for answer in latest(answers):
        for camp in camps:
            if same_answer(compare, camp[0], answer):
                camp.append(answer)
                break
        else:
            camps.append([answer])
    return camps


def _reviews_of(
    task: TaskRecord, answer: SignedAnswer, answers: list[SignedAnswer]
) -> list[tuple[str, Review]]:
    """Each with its reviewer, from every round that had this answer as its result."""
    reviews = [each for each in answers if each.kind == "review"]
    results = (each for each in answers if reviews and each.kind == "result")
    compare = task.terms.verify.compare
    rounds = {result.round for result in results if same_answer(compare, answer, result)}
    return [(each.agent, Review(**each.output)) for each in reviews if each.round in rounds]


def _competitor(camp: list[SignedAnswer], reviews: list[tuple[str, Review]]) -> Competitor:
    first = camp[0]
    omitted = len(first.body) > _SHOWN_BYTES
    return Competitor(
        work=first.work,
        agents=[answer.agent for answer in camp],
        output=None if omitted else first.output,
        output_omitted=omitted,
        files=first.files,
        # Approvals first, so that a list that is cut short still shows if there was one.
        evidence=[
            f"{agent} {'approved' if review.approved else 'rejected'} it: {review.evidence}"
            for agent, review in sorted(reviews, key=lambda each: not each[1].approved)
        ],
    )
