"""What has happened: a requester's events, one task's history, and counts by the minute."""

import json
import time
from collections import Counter, defaultdict
from datetime import UTC, datetime

from bidproof.protocol.requests import Activity, AskActivity, EventPage, ListEvents
from bidproof.protocol.tasks import SETTLED
from bidproof.protocol.views import Event, Minute
from bidproof.runtime.core.step import Request
from bidproof.runtime.definition import RowReader
from bidproof_ledger.queries.lookup import head, visible_requester
from bidproof_ledger.sql.reads import SQL

_EVENTS_PER_PAGE = 500


async def events(reader: RowReader, request: Request[ListEvents]) -> EventPage:
    query = request.body
    if query.task is None:
        requester = visible_requester(request.sender)
        rows = await reader.fetch(SQL["events_after"], query.after, requester, _EVENTS_PER_PAGE)
    else:
        number = (await head(reader, request.sender, query.task))["number"]
        rows = await reader.fetch(SQL["events_of_task"], query.after, number, _EVENTS_PER_PAGE)
    told = ({**row, "task": row["id"], "detail": json.loads(row["detail"])} for row in rows)
    return EventPage(events=list(map(Event.from_python, told)))


async def activity(reader: RowReader, request: Request[AskActivity]) -> Activity:
    requester, now = visible_requester(request.sender), int(time.time() // 60)
    first = now - request.body.minutes + 1
    counts: defaultdict[int, Counter[str]] = defaultdict(Counter)
    for minute, stored in await reader.fetch(SQL["activity_since"], first, requester):
        counts[minute].update(json.loads(stored))
    by_status = (
        json.loads(r[0]) for r in await reader.fetch(SQL["counts_of_submissions"], requester, None)
    )
    backlog = sum(n for each in by_status for status, n in each.items() if status not in SETTLED)
    minutes = []
    for minute in range(now, first - 1, -1):  # backwards, from the backlog as it is now
        change = counts[minute].pop("backlog", 0) + counts[minute]["submitted"]
        at = datetime.fromtimestamp(minute * 60, UTC)
        minutes.append(Minute.from_python({"at": at, "backlog": max(backlog, 0), **counts[minute]}))
        backlog -= change
    return Activity(minutes=minutes[::-1])
