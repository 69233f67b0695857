"""Appends to the Merkle log, in the transaction that makes each entry true."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from pydantic_core import from_json, to_json

from bidproof.market.messages import Vote
from bidproof.proofs.checkpoints import log_name
from bidproof.proofs.entries import salted
from bidproof.protocol.json_values import canonical
from bidproof.runtime.core.step import Step
from bidproof_ledger.rows import LogRow
from bidproof_ledger.rows.tasks import TaskRecord
from bidproof_ledger.state import LedgerState


def append(state: LedgerState, step: Step, kind: str, **fields: Any) -> int:
    """Log something that is not about one task. The fields must be fit for anyone to read."""
    return _append(state, step, kind, fields).index


def append_task(
    state: LedgerState, step: Step, kind: str, task: TaskRecord, votes: Sequence[Vote]
) -> int:
    """Log a task as it stands. The fields are those of `TaskEntry`."""
    salt, accepted = task.salt, task.status == "accepted"
    result_hash = task.result_hash if accepted else None
    fields = {
        "requester": task.requester,
        "task": task.id,
        "revision": task.revision,
        "status": task.status,
        "basis": task.basis,
        "confidence": task.confidence,
        "failure_class": task.error and task.error.failure_class,
        "bid": task.bid,
        "result": task.work if accepted else None,
        "votes": [vote.work for vote in votes],
        "rule": task.rule if votes else None,
        "earned": task.earned,
        "answers": (task.answers_from, task.answers_count),
        "terms_hash": salted(salt, "terms", public_terms(task.terms_json)),
        "input_hash": salted(salt, "input", task.input_hash.encode()),
        "output_hash": result_hash and salted(salt, "output", result_hash.encode()),
        "answers_hash": task.answers_hash,
        "approval": task.approval and task.approval.model_dump(exclude_none=True),
        "cites": task.cites and task.cites.model_dump(exclude_none=True),
    }
    row = _append(state, step, kind, {name: v for name, v in fields.items() if v is not None})
    row.task, row.revision, row.status = task.number, task.revision, task.status
    return row.index


def begin_anew_if_restored(state: LedgerState, step: Step) -> None:
    """What follows could contradict a signed checkpoint, so it goes under a new origin."""
    if not (state.fetched.log_has_lost_entries and state.last_signed):
        return
    state.fetched.log_has_lost_entries = False
    head, note = state.head, state.last_signed[1]
    state.log_head.drop(head.origin)
    origin = f"{log_name(state.deployment)}/{step.new_id()}"
    state.log_head.put(replace(head, origin=origin, cites=note))
    append(state, step, "restore", origin=origin, last_checkpoint=note)
    step.log("warning", "log_restored", kept=head.size, signed=state.last_signed[0].size)


@lru_cache(maxsize=256)
def public_terms(terms_json: str) -> bytes:
    """A task's terms as a receipt shows them: a known answer stays secret for good."""
    terms = from_json(terms_json)
    terms.pop("expected", None)
    return canonical(terms)


def _append(state: LedgerState, step: Step, kind: str, fields: dict[str, Any]) -> LogRow:
    entry = to_json({"kind": kind, "at": step.at, **fields})
    head = state.log_head.put(state.head)
    index = head.size
    return state.log.add(LogRow(index, entry.decode(), head.append(entry), kind))
