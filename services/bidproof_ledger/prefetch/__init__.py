"""Reads, with a few statements, the rows that a batch will need."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from bidproof.certificates.requests import AskCertification, LetStand, ReviewRows
from bidproof.market.approval_messages import ApprovalDecided
from bidproof.market.dispute_messages import Consulted, Decided
from bidproof.market.messages import Delivered, Outcome, Shown, Used
from bidproof.protocol.admin import Prune
from bidproof.protocol.batch_rows import Supersede
from bidproof.protocol.requests import FetchNotices, OneTask, Retry, Submit
from bidproof.protocol.submissions import Steer
from bidproof.runtime.core.messages import Internal
from bidproof.runtime.core.step import Request
from bidproof.runtime.postgres.storage import Storage
from bidproof_ledger.campaigns import prefetch as campaigns
from bidproof_ledger.certificates.access import batches_meant
from bidproof_ledger.prefetch.background import (
    log_has_lost_entries,
    read_background_work,
    read_old_answers,
    read_prunable,
)
from bidproof_ledger.prefetch.children import read_families
from bidproof_ledger.prefetch.tasks import Loader
from bidproof_ledger.rows import frozen_key
from bidproof_ledger.rows.submissions import Submission, submission_key
from bidproof_ledger.rules.notices import NOTICES_PER_PAGE
from bidproof_ledger.sql.reads import SQL, columns
from bidproof_ledger.state import LedgerState, TaskId, meanings


@dataclass
class _Wanted:
    tasks: set[TaskId] = field(default_factory=set)
    retried: set[TaskId] = field(default_factory=set)
    reviewed: set[TaskId] = field(default_factory=set)
    numbers: set[int] = field(default_factory=set)
    with_answers: set[int] = field(default_factory=set)
    prunes: list[Prune] = field(default_factory=list)
    submissions: set[str] = field(default_factory=set)
    frozen: set[str] = field(default_factory=set)
    uploads: set[tuple[str, str]] = field(default_factory=set)  # principal and hash
    notices: list[tuple[str, int]] = field(default_factory=list)  # owner and count


async def prefetch(
    storage: Storage, state: LedgerState, batch: Sequence[Internal | Request[Any]], now: float
) -> None:
    loader = Loader(storage, state)
    if not state.has_read_market:
        for task in await loader.found_by("numbers_in_market"):
            state.take_places(task)
        await _read_submissions(loader, state.busy_submissions())
        state.fetched.log_has_lost_entries = await log_has_lost_entries(loader)
        state.has_read_market = True
    wanted = _Wanted()
    for item in batch:
        if isinstance(item, Request):
            _note_request(wanted, item)
        else:
            _note_message(wanted, state, item)
    await loader.by_id(wanted.tasks)
    await loader.by_number(list(wanted.numbers))
    if wanted.retried:
        retried = await loader.by_id(wanted.retried)
        await loader.needs_of(retried)
        await loader.parents_of(retried)
    if requests := [item for item in batch if isinstance(item, Request)]:
        await campaigns.read_campaigns(loader, requests)
    if wanted.reviewed or wanted.with_answers:
        wanted.with_answers |= {task.number for task in await loader.by_id(wanted.reviewed)}
        contested = await loader.by_number(list(wanted.with_answers))
        await read_old_answers(loader, contested)
        await loader.needs_of(task for task in contested if not task.in_market)
        await loader.parents_of(contested)
    for prune in wanted.prunes:
        await read_prunable(loader, prune)
    await read_background_work(loader, now)
    await read_families(loader)
    wanted.submissions |= {task.submission_key for task in loader.touched}
    await _read_submissions(loader, wanted.submissions)
    if wanted.frozen:
        await storage.read(state.frozen_rows, SQL["frozen_rows"], wanted.frozen)
    for owner, count in wanted.notices:
        await storage.read(state.notices, SQL["oldest_notices"], owner, count)
    if wanted.uploads:
        state.fetched.uploaded = set(
            map(tuple, await loader.fetch("uploaded", *columns(wanted.uploads)))
        )


def _note_request(wanted: _Wanted, request: Request[Any]) -> None:
    sender = request.sender
    if isinstance(request.body, AskCertification):
        _note_certification(wanted, request)
    match request.body:
        case Submit(tasks=tasks):
            wanted.tasks |= {(sender.name, id) for task in tasks for id in (task.id, *task.needs)}
            replaced = (task.reuse.replaces for task in tasks if task.reuse)
            wanted.tasks |= {(sender.name, id) for id in replaced if id}
            wanted.submissions |= {submission_key(sender.name, task.submission) for task in tasks}
            wanted.uploads |= {
                (sender.name, f.sha256) for task in tasks for f in task.files.values()
            }
        case Supersede(ids=ids, restore=restore):
            wanted.tasks |= {(sender.name, id) for id in (*ids, *restore)}
        case Retry(id=name):
            wanted.retried.update(meanings(sender, name))
        case OneTask(id=name):
            wanted.tasks.update(meanings(sender, name))
        case Prune():
            wanted.prunes.append(request.body)
        case Steer(submission=name):
            wanted.submissions.add(submission_key(sender.name, name))
        case FetchNotices(received=received):
            wanted.notices.append((sender.owner, len(received) + NOTICES_PER_PAGE))


def _note_certification(wanted: _Wanted, request: Request[Any]) -> None:
    for requester, name in batches_meant(request.sender, request.body):
        wanted.submissions.add(key := submission_key(requester, name))
        match request.body:
            case ReviewRows(verdicts=verdicts):
                ids = [id for each in verdicts for id in (each.id, each.reference_task) if id]
                wanted.reviewed |= {(requester, id) for id in ids}
            case LetStand(attempt=attempt, page=page, result_hashes=result_hashes):
                wanted.reviewed |= {(requester, id) for id in result_hashes}
                wanted.frozen.add(frozen_key(key, attempt, page))


def _note_message(wanted: _Wanted, state: LedgerState, message: Internal) -> None:
    """A task in the market is in memory, and so is its submission."""
    if isinstance(message, Used):
        wanted.submissions |= {use.submission for use in message.uses}
    elif isinstance(message, Consulted | Shown | ApprovalDecided):
        wanted.numbers.add(message.number)
    elif isinstance(message, Decided):
        wanted.with_answers.add(message.number)
    elif isinstance(message, Delivered | Outcome) and (task := state.tasks.get(message.number)):
        if isinstance(message, Outcome) and (message.status == "disputed" or message.winner):
            wanted.with_answers.add(task.number)
        if task.terms.parent:
            wanted.tasks.add((task.requester, task.terms.parent))
        if isinstance(message, Delivered):
            result = message.result
            wanted.uploads |= {(result.agent, file.sha256) for file in result.files.values()}


async def _read_submissions(loader: Loader, keys: set[str]) -> None:
    if missing := keys - loader.state.submissions.keys():
        for row in await loader.fetch("submissions_by_key", missing):
            fields = loader.storage.fields("submissions", row)
            loader.state.submissions.remember(Submission.with_shares(fields, row["shares"]))
