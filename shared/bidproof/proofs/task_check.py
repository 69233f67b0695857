"""Holds what is said of a task against the log's entry, the signatures and the consensus rule."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial, reduce
from math import floor
from typing import Any

from pydantic import ConfigDict, Field

from bidproof.errors import BidproofError
from bidproof.proofs.checkpoints import VerifierKey, log_name
from bidproof.proofs.entries import SignedRecord, TaskEntry, WinningBid, chained, salted
from bidproof.proofs.join_check import Join, faults_of_join
from bidproof.protocol import consensus
from bidproof.protocol.approvals import APPROVED, Approval
from bidproof.protocol.assembly import executors_work, fault_of, vote_by_field, with_supported_parts
from bidproof.protocol.base import Message
from bidproof.protocol.compare import same_answer
from bidproof.protocol.files import FileRef, content_hash
from bidproof.protocol.json_values import canonical
from bidproof.protocol.keys import check_signature
from bidproof.protocol.tasks import CHOSEN, Terms, Verify
from bidproof.protocol.work import Review, Signed

_UNSIGNED = ("decision", "assembly")


class Dossier(Message):
    """All that an entry commits to."""

    model_config = ConfigDict(extra="forbid", strict=True)

    requester: str
    id: str
    revision: int
    status: str
    basis: str | None
    terms: dict[str, Any] = Field(
        description="Those that differ from the defaults, less `expected`"
    )
    policy: dict[str, Any] = Field(description="Its `verify`, in full")
    input: Any
    output: Any
    output_files: dict[str, FileRef]
    bid: WinningBid | None
    answers: list[SignedRecord]
    salt: str
    # Left out when there is none, since earlier releases refuse a field that they do not know.
    approval: Approval | None = Field(None, exclude_if=lambda approval: approval is None)


class _Body(Signed):
    kind: str
    result_hash: str | None = None


@dataclass
class _Answer:
    record: SignedRecord
    body: _Body

    @property
    def content_hash(self) -> str:
        return content_hash(canonical(self.body.output), self.body.files)


def examine(dossier: Dossier, entry: TaskEntry, key: VerifierKey) -> tuple[list[str], list[str]]:
    """What is wrong, and what could not be recomputed."""
    failures: list[str] = []
    try:
        terms = Terms.from_python(dossier.terms)
        input_hash = content_hash(canonical(dossier.input), terms.files)
        failures += _against_entry(dossier, entry, terms, input_hash)
        failures += _of_approval(dossier, entry, terms)
        answers = [_Answer(record, _Body.from_json(record.body)) for record in dossier.answers]
        for answer in answers:
            failures += _of_answer(answer, dossier, input_hash, key)
        if entry.status != "accepted":
            return failures, []
        by_work = {answer.body.work: answer for answer in answers}
        result, votes = by_work[entry.result or ""], [by_work[work] for work in entry.votes]
        if result.content_hash != content_hash(canonical(dossier.output), dossier.output_files):
            failures.append(f"the output is not the one that {result.record.agent} gave")
        if dossier.output_files != result.body.files:
            failures.append("the output's files are not those of the result")
        if terms.for_each is not None:
            return [*failures, *faults_of_join(dossier, Join.from_json(result.record.body))], []
        own = by_work[executors_work(result.body.work)]
        counted = votes if entry.basis in CHOSEN else [own, *votes]
        failures += _of_independence(counted)
        if any(answer.record.kind in _UNSIGNED for answer in counted):
            failures.append("an answer that no agent signed was counted")
        if gap := _beyond_reach(entry):
            return failures, [gap]
        if terms.verify.compare.by_field:
            failures += _of_fields(entry, terms, result, [own, *votes], answers)
        else:
            failures += _of_consensus(entry, terms.verify, own, votes, answers)
            if own is not result:
                failures += _of_unverified_parts(terms, result, [own, *votes])
    except BidproofError as error:
        failures.append(f"a part is malformed: {error}")
    except KeyError as work:
        failures.append(f"the answer {work}, which the log counts, is missing")
    return failures, []


def _against_entry(
    dossier: Dossier, entry: TaskEntry, terms: Terms, input_hash: str
) -> Iterator[str]:
    salt = dossier.salt
    output_hash = content_hash(canonical(dossier.output), dossier.output_files)
    has_output = entry.output_hash or dossier.output is not None or dossier.output_files
    pairs = {
        "requester": (dossier.requester, entry.requester),
        "id": (dossier.id, entry.task),
        "revision": (dossier.revision, entry.revision),
        "status": (dossier.status, entry.status),
        "basis": (dossier.basis, entry.basis),
        "approval": (_told(dossier.approval), _told(entry.approval)),
        "winning bid": (dossier.bid, entry.bid),
        "hash of the terms": (salted(salt, "terms", canonical(dossier.terms)), entry.terms_hash),
        "hash of the input": (salted(salt, "input", input_hash.encode()), entry.input_hash),
        "hash of the output": (
            salted(salt, "output", output_hash.encode()) if has_output else None,
            entry.output_hash,
        ),
        "hash of the answers": (
            reduce(
                lambda so_far, a: chained(salt, so_far, a, a.public_key, a.body.encode()),
                dossier.answers,
                "",
            ),
            entry.answers_hash,
        ),
    }
    for what, (found, logged) in pairs.items():
        if found != logged:
            yield f"the {what} is {found}, but the log has {logged}"
    if Verify.from_python(dossier.policy) != terms.verify:
        yield "the policy is not the one in the task's terms"


def _told(approval: Approval | None) -> str:
    return f"{approval.words} in {approval.decision} at {approval.at}" if approval else "missing"


def _of_approval(dossier: Dossier, entry: TaskEntry, terms: Terms) -> Iterator[str]:
    approval = entry.approval
    is_approved = approval and approval.status == APPROVED and approval.by and approval.reviewed_by
    was_done = entry.status == "accepted" or entry.bid or dossier.answers
    if terms.approval is not None and was_done and not is_approved:
        yield "the task needs approval, and was done without it"


def _of_answer(
    answer: _Answer, dossier: Dossier, input_hash: str, key: VerifierKey
) -> Iterator[str]:
    record, body = answer.record, answer.body
    # A person's decision is vouched for by the log alone, and an assembly is done again.
    if record.kind not in _UNSIGNED:
        try:
            check_signature(record.public_key, record.body.encode(), record.signature)
        except BidproofError:
            yield f"the signature of {record.agent}'s {record.kind} does not hold"
    signed_for = (log_name(body.deployment), body.requester, body.task, body.input_hash, body.agent)
    if signed_for != (key.name, dossier.requester, dossier.id, input_hash, record.agent):
        yield f"{record.agent}'s {record.kind} was signed for other work"
    if body.kind != {"review": "verdict"}.get(record.kind, record.kind):
        yield f"{record.agent} signed a {body.kind}, not a {record.kind}"


def _of_independence(counted: list[_Answer]) -> Iterator[str]:
    for what in ("owner", "public_key"):
        if len({getattr(answer.record, what) for answer in counted}) < len(counted):
            yield f"two of the executor and the verifiers share one {what.replace('_', ' ')}"


def _beyond_reach(entry: TaskEntry) -> str | None:
    if entry.basis == "unverified":
        return "the requester asked for no verification, so there is no consensus to recompute"
    if entry.basis == "decision":
        return "a person decided it, and a person's judgement cannot be recomputed"
    if entry.basis == "known":
        return "it is the requester's known answer, so there is no consensus to recompute"
    if entry.basis == "review":
        who = (entry.cites and entry.cites.reviewer) or "a reviewer"
        return f"{who} said what is right, and that judgement cannot be recomputed"
    if entry.basis == "certificate":
        cites = entry.cites
        which = f"attempt {cites.attempt} to certify {cites.submission}" if cites else "its batch"
        return f"it rests on {which}, whose certificate is checked by itself"
    if entry.confidence is not None:
        confidence = floor(round(entry.confidence * 10_000, 6)) / 10_000  # never up to 1
        return f"its confidence of {confidence:g} rests on the agents' reputations at the time"
    if entry.basis not in ("consensus", "majority"):
        return f"this release does not know the basis {entry.basis}"
    if entry.rule > consensus.RULE:
        return f"this release does not know voting rule {entry.rule}"
    return None


def _of_consensus(
    entry: TaskEntry, verify: Verify, result: _Answer, votes: list[_Answer], answers: list[_Answer]
) -> Iterator[str]:
    recomputed = _standing_recomputations(answers, entry.rule)
    # A review stands only in the round of its result.
    reviews = [
        a for a in answers if a.record.kind == "review" and a.body.round == result.body.round
    ]

    def agrees(answer: _Answer) -> bool:
        if answer.record.kind != "review":
            return same_answer(verify.compare, answer.body, result.body)
        own = recomputed.get(answer.record.owner)
        return (
            Review.from_python(answer.body.output).approved
            and answer.body.result_hash == result.content_hash
            and (not verify.recomputes or (own is not None and agrees(own)))
        )

    results_voted = entry.rule == 1 and not verify.reviews
    binding = [a for a in recomputed.values() if a.record.kind == "verdict" or results_voted]
    for answer in (*binding, *reviews):
        if answer.record.owner != result.record.owner and not (answer in votes or agrees(answer)):
            yield f"{answer.record.agent}'s dissent was not counted"

    agreeing = [vote for vote in votes if agrees(vote)]
    in_favour = {vote.record.kind for vote in agreeing}
    if verify.reviews and in_favour - {"review"}:
        yield "a verifier that gave no review was counted in favour"
    if entry.rule == 1:
        judged: str | None = consensus.basis(len(agreeing), len(votes), verify)
    else:
        if verify.reviews:
            ballot = consensus.ballot_of_reviews(map(agrees, votes))
        else:
            bodies, same = [vote.body for vote in votes], partial(same_answer, verify.compare)
            ballot = consensus.ballot_of_answers(result.body, bodies, same)
        judged = consensus.judge(ballot, verify, can_draw=False)
        if "result" in in_favour:
            yield "an answer that won an auction, and was not drawn, was counted in favour"
    if judged != entry.basis:
        yield f"{len(agreeing)} of {len(votes)} verifiers agree, which is no {entry.basis}"


def _of_fields(
    entry: TaskEntry, terms: Terms, result: _Answer, counted: list[_Answer], answers: list[_Answer]
) -> Iterator[str]:
    """`counted` are the executor's answer, and then the votes."""
    for answer in answers:
        if answer.record.kind == "verdict" and answer not in counted:
            yield f"{answer.record.agent}'s verdict was not counted"
    if [each.record.kind for each in counted] != ["result", *["verdict"] * len(entry.votes)]:
        yield "an answer that was not drawn was counted"
    vote = vote_by_field([each.body for each in counted], terms.verify, can_draw=False)
    if vote.contested:
        yield f"no value passes the vote for {vote.contested[0].pointer or 'the output'}"
    elif content_hash(canonical(vote.output), vote.files) != result.content_hash:
        yield "the output is not the one that the votes on its fields give"
    elif vote.basis != entry.basis:
        yield f"the votes on its fields give a {vote.basis}, and no {entry.basis}"
    elif fault := fault_of(vote.output, terms.output_schema):
        yield f"the assembled output is invalid: {fault}"


def _of_unverified_parts(terms: Terms, result: _Answer, counted: list[_Answer]) -> Iterator[str]:
    bodies = [each.body for each in counted]
    output = with_supported_parts(bodies, terms.verify.compare, terms.output_schema)
    if content_hash(canonical(output), bodies[0].files) != result.content_hash:
        yield "the parts that were not compared are not those that most agents gave"


def _standing_recomputations(answers: list[_Answer], rule: int) -> dict[str, _Answer]:
    """By owner. A verdict stands even if its owner wins a round later, but under rule 1 did not."""
    own_work = [answer for answer in answers if answer.record.kind not in ("review", "assembly")]
    verdicts = [answer for answer in own_work if answer.record.kind == "verdict" and rule > 1]
    return {answer.record.owner: answer for answer in (*own_work, *verdicts)}
