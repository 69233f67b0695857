"""The verbs that run beside the batches. Those that take a turn in one are in `rules`.

A `SharedQuery` goes to the standbys. A `Query` stays with the active replica.
"""

from bidproof.proofs import messages
from bidproof.protocol import requests, work
from bidproof.protocol.admin import Diagnose, PruneFiles, Replay
from bidproof.protocol.batch_rows import AskRows, FindRowTasks, ListRows
from bidproof.protocol.tokens import ListTokens, WhoAmI
from bidproof.runtime.core.step import ADMINS, AGENTS, EVERYONE, REQUESTERS
from bidproof.runtime.definition import Query, SharedQuery
from bidproof_ledger import admin, batch_rows
from bidproof_ledger.files import fetch, upload
from bidproof_ledger.files.download import download
from bidproof_ledger.files.prune import prune
from bidproof_ledger.proofs import audit, receipts
from bidproof_ledger.proofs.baselines import acceptances, baseline
from bidproof_ledger.proofs.checkpoints import checkpoint
from bidproof_ledger.queries import history, identity, money, tasks
from bidproof_ledger.state import LedgerState

PEOPLE = EVERYONE - AGENTS

QUERIES: dict[str, Query[LedgerState] | SharedQuery] = {
    "get": SharedQuery(requests.Get, tasks.get, PEOPLE),
    "tasks": SharedQuery(requests.ListTasks, tasks.list_tasks, REQUESTERS),
    "agent_tasks": SharedQuery(requests.CountAgentTasks, tasks.count_by_agent, PEOPLE),
    "progress": Query(requests.AskProgress, tasks.progress, REQUESTERS),
    "row_tasks": SharedQuery(FindRowTasks, batch_rows.find, REQUESTERS),
    "rows": SharedQuery(AskRows, batch_rows.read_list, REQUESTERS),
    # A page replaces another, so they must be written in the order in which they came.
    "list_rows": Query(ListRows, batch_rows.keep_list, REQUESTERS),
    "precheck": Query(requests.Precheck, tasks.precheck, REQUESTERS),
    "events": SharedQuery(requests.ListEvents, history.events, PEOPLE),
    "submission": Query(requests.OneSubmission, money.submission, REQUESTERS),
    "submissions": Query(requests.ListSubmissions, money.submissions, REQUESTERS),
    "accounts": SharedQuery(requests.ListAccounts, money.accounts, PEOPLE),
    "upload": SharedQuery(work.Upload, upload.upload, REQUESTERS | AGENTS),
    "download": SharedQuery(requests.Download, download, PEOPLE),
    "checkpoint": Query(messages.AskCheckpoint, checkpoint, EVERYONE),
    "receipt": SharedQuery(messages.AskReceipt, receipts.receipt, REQUESTERS),
    "baseline": SharedQuery(messages.AskBaseline, baseline, REQUESTERS),
    "acceptances": SharedQuery(messages.ListAcceptances, acceptances, REQUESTERS),
    "entries": SharedQuery(messages.AskEntries, audit.entries, ADMINS),
    "books": SharedQuery(messages.AskBooks, audit.books, ADMINS),
    "activity": SharedQuery(requests.AskActivity, history.activity, REQUESTERS),
    "whoami": SharedQuery(WhoAmI, identity.whoami, EVERYONE),
    "tokens": Query(ListTokens, identity.tokens, EVERYONE),
    "diagnose": Query(Diagnose, admin.diagnose, ADMINS),
    "replay": Query(Replay, admin.replay, ADMINS),
    "prune_files": Query(PruneFiles, prune, ADMINS),
    "fetch": SharedQuery(work.Fetch, fetch.fetch, AGENTS),
}
