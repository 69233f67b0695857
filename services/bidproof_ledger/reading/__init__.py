"""The ledger's queries. They run beside the batches, and write nothing but files."""

from bidproof import requests, work
from bidproof.runtime.definition import Query
from bidproof.runtime.rules import AGENTS, EVERYONE, REQUESTERS
from bidproof_ledger.reading import files, history, money, payloads, tasks
from bidproof_ledger.rules.book import Book

QUERIES: dict[str, Query[Book]] = {
    "get": Query(requests.Get, tasks.get, REQUESTERS),
    "tasks": Query(requests.ListTasks, tasks.list_tasks, REQUESTERS),
    "progress": Query(requests.AskProgress, tasks.progress, REQUESTERS),
    "precheck": Query(requests.Precheck, tasks.precheck, REQUESTERS),
    "events": Query(requests.ListEvents, history.events, REQUESTERS),
    "submission": Query(requests.OneSubmission, money.submission, REQUESTERS),
    "submissions": Query(requests.ListSubmissions, money.submissions, REQUESTERS),
    "accounts": Query(requests.ListAccounts, money.accounts, EVERYONE - AGENTS),
    "upload": Query(work.Upload, files.upload, REQUESTERS | AGENTS),
    "download": Query(requests.Download, files.download, REQUESTERS),
    "fetch": Query(work.Fetch, payloads.fetch, AGENTS),
}
