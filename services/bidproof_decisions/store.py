"""Reads, with a few statements, the rows that a batch will need."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from bidproof.decisions import forms, requests
from bidproof.decisions.consulting import ClaimMessage
from bidproof.models import Message
from bidproof.runtime.disputes import Disputed, Erased, Undisputed
from bidproof.runtime.rules import Request
from bidproof.runtime.sql import queries_of
from bidproof.runtime.storage import Storage
from bidproof.runtime.tables import Table
from bidproof_decisions.rules import disputes, erasing, writing
from bidproof_decisions.rules.docket import Docket
from bidproof_decisions.rules.outbox import MOST_IN_FLIGHT

SQL = queries_of("bidproof_decisions")


@dataclass
class _Wanted:
    decisions: set[str] = field(default_factory=set)
    lineages: set[str] = field(default_factory=set)
    threads: set[str] = field(default_factory=set)
    first_answers: set[str] = field(default_factory=set)
    notifications: set[str] = field(default_factory=set)


async def prefetch(
    storage: Storage, docket: Docket, batch: Sequence[Message | Request[Any]], now: float
) -> None:
    async def read(table: Table[str, Any], query: str, keys: Collection[str]) -> None:
        if keys:
            await storage.read(table, SQL[query], list(keys))

    if not docket.has_read_work:
        await _read_work(storage, docket)
    wanted = _Wanted(decisions={message.decision for message in docket.due_messages(now)})
    for item in batch:
        if isinstance(item, Request):
            _note_request(wanted, item)
        elif isinstance(item, Disputed | Undisputed):
            wanted.decisions.add(disputes.id_of(item))
        elif isinstance(item, Erased):
            wanted.decisions.update(erasing.ids_of(item))
    await read(docket.cases, "decisions_by_id", wanted.decisions)
    bound = [case.id for case in docket.cases.values() if case.thread_id]
    await read(docket.messages, "messages_of", bound)
    await read(docket.facts, "facts_of", bound)
    await read(docket.notifications, "pending_notifications_of", docket.cases.keys())
    await read(docket.cases, "lineages", wanted.lineages)
    await read(docket.cases, "decisions_by_thread", wanted.threads)
    await read(docket.first_answers, "first_answers", wanted.first_answers)
    await read(docket.notifications, "notifications_by_id", wanted.notifications)
    busy = [row.decision for row in docket.in_flight()]
    if docket.outbox_stirred and (room := MOST_IN_FLIGHT - len(busy)):
        docket.outbox_stirred = False
        await storage.read(docket.notifications, SQL["next_notifications"], busy, room)


async def _read_work(storage: Storage, docket: Docket) -> None:
    (numbers,) = await storage.connection.fetch(SQL["last_numbers"])
    docket.last_case, docket.last_notification = numbers
    await storage.read(docket.messages, SQL["unfinished_messages"])
    await storage.read(docket.notifications, SQL["notifications_in_flight"])
    docket.has_read_work = True


def _note_request(wanted: _Wanted, request: Request[Any]) -> None:
    body = request.body
    if isinstance(body, requests.OneDecision | ClaimMessage):
        wanted.decisions.add(body.id)
    if isinstance(body, forms.Write | requests.AcceptLeading):
        wanted.first_answers.add(writing.key_of(request))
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
