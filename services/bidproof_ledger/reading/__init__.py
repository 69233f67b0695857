"""The ledger's queries. They run beside the batches, and write only what never changes."""

from bidproof import requests, work
from bidproof.operations import Diagnose, PruneFiles, Replay
from bidproof.proofs import messages
from bidproof.runtime.definition import Query
from bidproof.runtime.rules import ADMINS, AGENTS, EVERYONE, REQUESTERS
from bidproof.tokens import ListTokens, WhoAmI
from bidproof_ledger.reading import (
    auditing,
    files,
    history,
    identity,
    log,
    money,
    operations,
    payloads,
    tasks,
)
from bidproof_ledger.rules.book import Book

PEOPLE = EVERYONE - AGENTS

QUERIES: dict[str, Query[Book]] = {
    "get": Query(requests.Get, tasks.get, PEOPLE),
    "tasks": Query(requests.ListTasks, tasks.list_tasks, REQUESTERS),
    "progress": Query(requests.AskProgress, tasks.progress, REQUESTERS),
    "precheck": Query(requests.Precheck, tasks.precheck, REQUESTERS),
    "events": Query(requests.ListEvents, history.events, PEOPLE),
    "submission": Query(requests.OneSubmission, money.submission, REQUESTERS),
    "submissions": Query(requests.ListSubmissions, money.submissions, REQUESTERS),
    "accounts": Query(requests.ListAccounts, money.accounts, PEOPLE),
    "upload": Query(work.Upload, files.upload, REQUESTERS | AGENTS),
    "download": Query(requests.Download, files.download, PEOPLE),
    "checkpoint": Query(messages.AskCheckpoint, log.checkpoint, EVERYONE),
    "receipt": Query(messages.AskReceipt, log.receipt, REQUESTERS),
    "baseline": Query(messages.AskBaseline, log.baseline, REQUESTERS),
    "acceptances": Query(messages.ListAcceptances, log.acceptances, REQUESTERS),
    "entries": Query(messages.AskEntries, auditing.entries, ADMINS),
    "books": Query(messages.AskBooks, auditing.books, ADMINS),
    "activity": Query(requests.AskActivity, history.activity, REQUESTERS),
    "whoami": Query(WhoAmI, identity.whoami, EVERYONE),
    "tokens": Query(ListTokens, identity.tokens, EVERYONE),
    "diagnose": Query(Diagnose, operations.diagnose, ADMINS),
    "replay": Query(Replay, operations.replay, ADMINS),
    "prune_files": Query(PruneFiles, files.prune, ADMINS),
    "fetch": Query(work.Fetch, payloads.fetch, AGENTS),
}
