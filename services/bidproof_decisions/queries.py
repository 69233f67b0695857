"""The verbs that only read."""

from collections.abc import Sequence
from typing import Any, get_args

from bidproof.decisions import requests, views
from bidproof.decisions.definition import NEEDS_ATTENTION, Status
from bidproof.runtime.core.step import ADMINS, EVERYONE, Request
from bidproof.runtime.definition import Query, Reader, RowReader, SharedQuery
from bidproof_decisions.prefetch import SQL
from bidproof_decisions.rows import Case, NotificationRow, summary_of
from bidproof_decisions.rules import access
from bidproof_decisions.state import WEBHOOK, DecisionsState


async def case_of(reader: RowReader, request: Request[Any]) -> Case:
    """The decision that a request names, as it is stored, if the caller may read it."""
    rows = await reader.fetch(SQL["decisions_by_id"], [request.body.id])
    stored = Case(**reader.storage.fields("decisions", rows[0])) if rows else None
    return access.seen(request, request.body.id, stored)


async def decision(reader: RowReader, request: Request[requests.OneDecision]) -> views.Decision:
    return (await case_of(reader, request)).view


async def history(
    reader: RowReader, request: Request[requests.AskDecisionHistory]
) -> views.DecisionHistory:
    case, query = await case_of(reader, request), request.body
    after = min(query.cursor or 0, case.entries)
    rows, next = _page(await reader.fetch(SQL["history"], case.id, after, query.limit + 1), query)
    entries = [views.HistoryEntry.from_json(row["view"]) for row in rows]
    return views.DecisionHistory(entries=entries, next=next)


async def consultation(reader: RowReader, request: Request[requests.OneDecision]) -> views.Thread:
    case = await case_of(reader, request)
    messages = await reader.fetch(SQL["messages_of"], [case.id])
    facts = await reader.fetch(SQL["facts_of"], [case.id])
    return views.Thread(
        binding=case.view.binding,
        read_only=case.is_closed,
        messages=[views.ThreadMessage.from_json(row["view"]) for row in messages],
        facts=[views.Fact.from_json(row["view"]) for row in facts],
    )


async def decisions(
    reader: RowReader, request: Request[requests.ListDecisions]
) -> views.DecisionPage:
    query = request.body
    statuses = [query.status] if query.status else None
    if query.attention:
        statuses = [status for status in NEEDS_ATTENTION if query.status in (None, status)]
    requester, _, task = (query.task_id or "").partition("/")
    filters = (statuses, query.submission, query.task_id, requester, task)
    paging = (query.cursor, query.oldest_first, query.limit + 1)
    rows, next = _page(
        await reader.fetch(SQL["decision_page"], _whose(request), *filters, *paging), query
    )
    summaries = [views.DecisionSummary.from_json(row["summary"]) for row in rows]
    return views.DecisionPage(decisions=await _up_to_date(reader, summaries), next=next)


async def _up_to_date(
    reader: RowReader, summaries: list[views.DecisionSummary]
) -> list[views.DecisionSummary]:
    """Those that 0.1.0 stored do not say what was decided."""
    decided = ("accepted", "completed")
    whole = {}
    if ids := [each.id for each in summaries if each.status in decided and not each.outcome]:
        rows = await reader.fetch(SQL["decisions_by_id"], ids)
        whole = {row["id"]: summary_of(views.Decision.from_json(row["view"])) for row in rows}
    return [
        whole.get(each.id)
        or each.model_copy(update={"holds_task": each.holds_task or each.is_dispute})
        for each in summaries
    ]


async def bindings(reader: RowReader, request: Request[requests.ListBindings]) -> views.BindingPage:
    query = request.body
    found = await reader.fetch(SQL["binding_page"], _whose(request), query.cursor, query.limit + 1)
    rows, next = _page(found, query)
    bound = (views.Decision.from_json(row["view"]).binding for row in rows)
    return views.BindingPage(bindings=[binding for binding in bound if binding], next=next)


async def notifications(
    reader: RowReader, request: Request[requests.ListNotifications]
) -> views.NotificationPage:
    query = request.body
    arguments = (query.status, query.decision_id, query.cursor, query.limit + 1)
    rows, next = _page(
        await reader.fetch(SQL["notification_page"], _whose(request), *arguments), query
    )
    stored = (NotificationRow(**reader.storage.fields("notifications", row)) for row in rows)
    return views.NotificationPage(notifications=list(map(_delivery, stored)), next=next)


async def decision_state(
    reader: RowReader, request: Request[requests.AskDecisionState]
) -> views.DecisionState:
    counts: dict[str, int] = dict.fromkeys(get_args(Status), 0)
    counts.update(map(tuple, await reader.fetch(SQL["counts"], _whose(request))))
    (health,) = await reader.fetch(SQL["queue_health"], _whose(request))
    return views.DecisionState(
        attention=any(counts[status] for status in NEEDS_ATTENTION),
        counts=counts,
        queue=views.QueueHealth(**health),
    )


async def webhook(
    reader: Reader[DecisionsState], request: Request[requests.AskWebhook]
) -> views.WebhookView:
    configured = reader.state.webhooks.get(WEBHOOK)
    return views.WebhookView(url=configured.url if configured else None)


def _whose(request: Request[Any]) -> str | None:
    return None if request.sender.role in access.ARBITERS else request.sender.name


def _page(rows: Sequence[Any], query: requests.Paged) -> tuple[Sequence[Any], int | None]:
    """`rows` holds one more than was asked for, if there is a next page."""
    more = len(rows) > query.limit
    return rows[: query.limit], rows[query.limit - 1]["number"] if more else None


def _delivery(row: NotificationRow) -> views.Delivery:
    return views.Delivery(
        id=row.id,
        decision_id=row.decision,
        event=row.snapshot.event,
        status=row.status,
        at=row.snapshot.at,
        attempts=row.attempts,
        error=row.error,
        snapshot=row.snapshot,
    )


QUERIES: dict[str, Query[DecisionsState] | SharedQuery] = {
    "decision": SharedQuery(requests.OneDecision, decision, EVERYONE, consultation=True),
    "decision_history": SharedQuery(
        requests.AskDecisionHistory, history, EVERYONE, consultation=True
    ),
    "consultation": SharedQuery(requests.OneDecision, consultation, EVERYONE, consultation=True),
    "decisions": SharedQuery(requests.ListDecisions, decisions, access.PEOPLE),
    "bindings": SharedQuery(requests.ListBindings, bindings, access.PEOPLE),
    "notifications": SharedQuery(requests.ListNotifications, notifications, access.PEOPLE),
    "decision_state": SharedQuery(requests.AskDecisionState, decision_state, access.PEOPLE),
    "webhook": Query(requests.AskWebhook, webhook, ADMINS),
}
