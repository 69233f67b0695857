"""A requester's stream of events, or the history of one task."""

from bidproof.requests import EventPage, ListEvents
from bidproof.runtime.definition import Reader
from bidproof.runtime.rules import Request
from bidproof_ledger.reading.lookup import head, visible_requester
from bidproof_ledger.rules.book import Book
from bidproof_ledger.rules.lifecycle import as_event
from bidproof_ledger.rules.records import EventRow
from bidproof_ledger.store import SQL

_EVENTS_PER_PAGE = 500


async def events(reader: Reader[Book], request: Request[ListEvents]) -> EventPage:
    query, requester, number = request.body, visible_requester(request.sender), None
    if query.task is not None:
        requester, number = None, (await head(reader, request.sender, query.task))["number"]
    rows = await reader.fetch(SQL["events_after"], query.after, requester, number, _EVENTS_PER_PAGE)
    return EventPage(
        events=[as_event(EventRow(**reader.storage.fields("events", r)), r["id"]) for r in rows]
    )
