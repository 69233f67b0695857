"""Keeps signed answers, and notes on a task which one is its result."""

from collections.abc import Mapping

from bidproof.market.messages import Outcome, SignedAnswer, scope_of
from bidproof.proofs.entries import chained
from bidproof.protocol.files import FileRef
from bidproof_ledger.campaigns.rules import turns
from bidproof_ledger.rows import AnswerRow, Attachment, Reliance, TaskRecord, reliance_key
from bidproof_ledger.rules.money import sample
from bidproof_ledger.state import LedgerState


def store(state: LedgerState, task: TaskRecord, answer: SignedAnswer) -> None:
    body = answer.body.encode()
    row = AnswerRow(
        task=task.number,
        work=answer.work,
        place=task.answers_count,
        public_key=state.principals[answer.agent].public_key,
        kind=answer.kind,
        revision=task.revision,
        agent=answer.agent,
        owner=answer.owner,
        family=answer.family,
        version=answer.version,
        build=answer.build,
        round=answer.round,
        price=answer.price,
        result_hash=answer.result_hash,
        files=answer.files,
        body=body,
        signature=answer.signature,
    )
    state.answers.add(row)
    attach(state, task, answer.files)
    turns.note_answer(state, task, answer)
    task.answers_hash = chained(task.salt, task.answers_hash, row, body)
    task.answers_count += 1
    if answer.kind != "decision":
        sample.note_run(state.submissions.put(state.submission_of(task)), task, answer.agent)
        task.unpaid += answer.price
    task.answers_bytes += len(body)


def attach(state: LedgerState, task: TaskRecord, files: Mapping[str, FileRef]) -> None:
    for file in files.values():
        state.attachments.add(Attachment(task.number, file.sha256))


def adopt(task: TaskRecord, result: SignedAnswer) -> None:
    task.agent, task.owner, task.work = result.agent, result.owner, result.work
    task.price, task.result_hash = result.price, result.result_hash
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

    if outcome.basis and outcome.confidence:
        for agent in (task.agent, *(vote.agent for vote in outcome.votes if vote.agrees)):
            key = reliance_key(f"{agent}/{scope_of(task.capability, task.requester)}", task.number)
            state.reliance.put(Reliance(key, task.number))
