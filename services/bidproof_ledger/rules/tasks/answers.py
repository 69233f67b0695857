"""Keeps signed answers, and notes on a task which one is its result."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

from pydantic_core import to_json

from bidproof.market.messages import Assembly, Outcome, SignedAnswer, Vote, scope_of
from bidproof.proofs.entries import chained
from bidproof.protocol.assembly import assembly_work, executors_work
from bidproof.protocol.files import FileRef, content_hash
from bidproof.protocol.json_values import canonical
from bidproof.protocol.limits import KIB
from bidproof_ledger.campaigns.rules import turns
from bidproof_ledger.rows import Attachment, Reliance, reliance_key
from bidproof_ledger.rows.tasks import TaskRecord
from bidproof_ledger.rules import involvement
from bidproof_ledger.rules.money import sample
from bidproof_ledger.rules.tasks.answer_rows import row_of
from bidproof_ledger.state import LedgerState

# A requester has to ask for a longer result.
_SMALL_BODY_CHARS = 2 * KIB


def store(state: LedgerState, task: TaskRecord, answer: SignedAnswer) -> None:
    body, signer = answer.body.encode(), state.signer_of(answer)
    state.answers.add(row_of(task, signer, answer))
    attach(state, task, answer.files)
    turns.note_answer(state, task, answer)
    task.answers_hash = chained(task.salt, task.answers_hash, answer, signer.public_key, body)
    task.answers_count += 1
    if answer.is_from_agent:
        sample.note_run(state.changed_submission(task), task, answer.agent)
        task.unpaid += answer.price
        involvement.note_answer(state, task, answer)
    task.answers_bytes += len(body)


def unsigned(
    state: LedgerState,
    task: TaskRecord,
    kind: Literal["decision", "assembly"],
    work: str,
    by: str,
    output: Any,
    files: Mapping[str, FileRef],
) -> SignedAnswer:
    """An output that no agent gave, in the shape of an answer. Only the log vouches for it."""
    body = {
        "kind": kind,
        "deployment": state.deployment,
        "requester": task.requester,
        "task": task.id,
        "round": task.round,
        "agent": by,
        "auction": "",
        "work": work,
        "input_hash": task.input_hash,
        "output": output,
        **({"files": files} if files else {}),
    }
    spelled = canonical(output)
    return SignedAnswer(
        work=work,
        kind=kind,
        agent=by,
        owner=state.principals[by].owner,
        version="",
        round=task.round,
        price=0,
        result_hash=content_hash(spelled, files),
        files=dict(files),
        body=to_json(body).decode(),
        signature="",
    )


def attach(state: LedgerState, task: TaskRecord, files: Mapping[str, FileRef]) -> None:
    for file in files.values():
        state.attachments.add(Attachment(task.number, file.sha256))


def adopt(task: TaskRecord, result: SignedAnswer) -> None:
    task.agent, task.owner, task.work = result.agent, result.owner, result.work
    task.price, task.result_hash = result.price, result.result_hash
    task.small_result = result if len(result.body) <= _SMALL_BODY_CHARS else None
    task.output_bytes = result.output_bytes or len(result.body.encode())


def take_outcome(state: LedgerState, task: TaskRecord, outcome: Outcome) -> None:
    for verdict in outcome.verdicts:
        store(state, task, verdict)
    if task.number in state.fetched.answers:
        state.fetched.answers[task.number] += outcome.verdicts
    task.verifiers = [vote.agent for vote in outcome.votes]
    task.contested |= not all(vote.agrees for vote in outcome.votes)
    task.confidence, task.rule = outcome.confidence, outcome.rule
    if outcome.winner:
        adopt(task, outcome.winner)
    if outcome.assembly:
        _take_assembly(state, task, outcome.assembly)

    if outcome.basis and outcome.confidence:
        for agent in (task.agent, *(vote.agent for vote in outcome.votes if vote.agrees)):
            key = reliance_key(f"{agent}/{scope_of(task.capability, task.requester)}", task.number)
            state.reliance.put(Reliance(key, task.number))


def executors(task: TaskRecord, given: Iterable[SignedAnswer]) -> SignedAnswer:
    """The task's result, or the answer that this was assembled around."""
    return next(answer for answer in given if answer.work == executors_work(task.work or ""))


def assembled_from(task: TaskRecord, outcome: Outcome) -> list[Vote]:
    """The executor's answer, if the result has turned out to be another."""
    return [outcome.assembly.executor] if outcome.assembly and not task.is_agents_own else []


def _take_assembly(state: LedgerState, task: TaskRecord, assembly: Assembly) -> None:
    """In a dispute it is the best answer."""
    executor = assembly.executor
    work = assembly_work(task.answers_count, executor.work)
    made = unsigned(state, task, "assembly", work, executor.agent, assembly.output, assembly.files)
    task.contested_fields = [each.pointer for each in assembly.contested]
    if assembly.meets_schema and (assembly.contested or made.result_hash != task.result_hash):
        store(state, task, made)
        adopt(task, made)
        task.contested = True
        if task.number in state.fetched.answers:
            state.fetched.answers[task.number].append(made)
