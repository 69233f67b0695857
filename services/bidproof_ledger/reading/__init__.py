"""The ledger's queries. They read what is committed, beside the batches."""

from bidproof import requests, work
from bidproof.runtime.definition import Query
from bidproof.runtime.rules import AGENTS, REQUESTERS
from bidproof_ledger.reading import history, payloads, tasks
from bidproof_ledger.rules.book import Book

QUERIES: dict[str, Query[Book]] = {
    "get": Query(requests.Get, tasks.get, REQUESTERS),
    "tasks": Query(requests.ListTasks, tasks.list_tasks, REQUESTERS),
    "progress": Query(requests.AskProgress, tasks.progress, REQUESTERS),
    "precheck": Query(requests.Precheck, tasks.precheck, REQUESTERS),
    "events": Query(requests.ListEvents, history.events, REQUESTERS),
    "fetch": Query(work.Fetch, payloads.fetch, AGENTS),
}
