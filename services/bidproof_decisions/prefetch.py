"""Reads, with a few statements, the rows that a batch will need."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from bidproof.decisions import forms, requests
from bidproof.decisions.consultation import ClaimMessage
from bidproof.market.approval_messages import ApprovalWanted, ApprovalWithdrawn
from bidproof.market.dispute_messages import Disputed, Erased, Undisputed
from bidproof.runtime.core.messages import Internal
from bidproof.runtime.core.step import Request
from bidproof.runtime.core.tables import Table
from bidproof.runtime.postgres.named_queries import queries_of
from bidproof.runtime.postgres.storage import Storage
from bidproof_decisions.rules import approvals, disputes, idempotency, prune
from bidproof_decisions.rules.notifications import MOST_IN_FLIGHT
from bidproof_decisions.state import DecisionsState

SQL = queries_of("bidproof_decisions")


@dataclass
class _Wanted:
    decisions: set[str] = field(default_factory=set)
    lineages: set[str] = field(default_factory=set)
    threads: set[str] = field(default_factory=set)
    first_answers: set[str] = field(default_factory=set)
    notifications: set[str] = field(default_factory=set)


async def prefetch(
    storage: Storage, state: DecisionsState, batch: Sequence[Internal | Request[Any]], now: float
) -> None:
    async def read(table: Table[str, Any], query: str, keys: Collection[str]) -> None:
        if keys:
            await storage.read(table, SQL[query], list(keys))

    if not state.has_read_work:
        await _read_work(storage, state)
    wanted = _Wanted(decisions={message.decision for message in state.due_messages(now)})
    for item in batch:
        if isinstance(item, Request):
            _note_request(wanted, item)
        elif isinstance(item, Disputed | Undisputed):
            wanted.decisions.add(disputes.id_of(item))
        elif isinstance(item, ApprovalWanted | ApprovalWithdrawn):
            wanted.decisions.add(approvals.id_of(item))
        elif isinstance(item, Erased):
            wanted.decisions.update(prune.ids_of(item))
    await read(state.cases, "decisions_by_id", wanted.decisions)
    bound = [case.id for case in state.cases.values() if case.thread_id]
    await read(state.messages, "messages_of", bound)
    await read(state.facts, "facts_of", bound)
    await read(state.notifications, "pending_notifications_of", state.cases.keys())
    await read(state.cases, "lineages", wanted.lineages)
    await read(state.cases, "decisions_by_thread", wanted.threads)
    await read(state.first_answers, "first_answers", wanted.first_answers)
    await read(state.notifications, "notifications_by_id", wanted.notifications)
    busy = [row.decision for row in state.in_flight()]
    if state.outbox_stirred and (room := MOST_IN_FLIGHT - len(busy)):
        state.outbox_stirred = False
        await storage.read(state.notifications, SQL["next_notifications"], busy, room)


async def _read_work(storage: Storage, state: DecisionsState) -> None:
    (numbers,) = await storage.connection.fetch(SQL["last_numbers"])
    state.last_case, state.last_notification = numbers
    await storage.read(state.messages, SQL["unfinished_messages"])
    await storage.read(state.notifications, SQL["notifications_in_flight"])
    state.has_read_work = True


def _note_request(wanted: _Wanted, request: Request[Any]) -> None:
    body = request.body
    if isinstance(body, requests.OneDecision | ClaimMessage):
        wanted.decisions.add(body.id)
    if isinstance(body, forms.Write | requests.AcceptLeading):
        wanted.first_answers.add(idempotency.key_of(request))
    match body:
        case requests.CreateDecision() | requests.PatchDecision():
            if "supersedes_id" in body.model_fields_set:
                wanted.lineages |= {body.id, body.supersedes_id or body.id}
        case requests.Bind():
            wanted.threads.add(body.thread_id)
        case requests.AcceptLeading():
            wanted.decisions.update(body.decisions)
        case requests.AcknowledgeNotification():
            wanted.notifications.add(body.notification_id)
