"""Reads, with a few statements, the rows that a batch will need."""

import math
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

from bidproof.limits import MAX_INLINE_BYTES
from bidproof.models import Message
from bidproof.requests import FetchNotices, OneTask, Submit
from bidproof.runtime.internal import Delivered, Outcome, Reply, Used
from bidproof.runtime.rules import Request
from bidproof.runtime.sql import queries_of
from bidproof.runtime.storage import Storage
from bidproof.submissions import Steer
from bidproof_ledger.rules.book import Book, TaskId, meanings
from bidproof_ledger.rules.notices import NOTICES_PER_PAGE
from bidproof_ledger.rules.records import TaskRecord, submission_key

SQL = queries_of("bidproof_ledger")

_CHORES_PER_BATCH = 500


def columns(ids: Iterable[TaskId]) -> tuple[list[str], list[str]]:
    """Pairs, such as task ids, as the two arrays that the queries take."""
    pairs = list(ids)
    return [requester for requester, _ in pairs], [id for _, id in pairs]


async def prefetch(
    storage: Storage, book: Book, batch: Sequence[Message | Request[Any]], now: float
) -> None:
    if not book.has_read_market:
        await _read_tasks(storage, book, await _numbers(storage, "numbers_in_market"))
        await _read_submissions(storage, book, {lane.submission for lane in book.lanes.values()})
        book.has_read_market = True
    tasks = await _read_named(storage, book, batch)
    tasks += await _read_chores(storage, book, now)
    tasks += await _read_sweep(storage, book)
    submissions = {submission_key(task.requester, task.submission) for task in tasks}
    files: set[tuple[str, str]] = set()
    for item in batch:
        match item:
            case Delivered(result=result):
                files |= {(result.agent, file.sha256) for file in result.files.values()}
            case Used(uses=uses):
                submissions |= {use.submission for use in uses}
            case Request(body=Submit(tasks=given), sender=sender):
                submissions |= {submission_key(sender.name, t.submission) for t in given}
                files |= {(sender.name, file.sha256) for t in given for file in t.files.values()}
            case Request(body=Steer(submission=name)):
                submissions.add(submission_key(item.sender.name, name))
            case Request(body=FetchNotices(received=received)):
                most = len(received) + NOTICES_PER_PAGE
                await storage.read(book.notices, SQL["oldest_notices"], item.sender.owner, most)
    await _read_submissions(storage, book, submissions)
    if files:
        rows = await storage.connection.fetch(SQL["uploaded"], *columns(files))
        book.fetched.uploaded = {(row["principal"], row["sha256"], row["size"]) for row in rows}


async def _read_submissions(storage: Storage, book: Book, keys: set[str]) -> None:
    if missing := keys - book.submissions.keys():
        await storage.read(book.submissions, SQL["submissions_by_key"], missing)


async def _read_named(
    storage: Storage, book: Book, batch: Sequence[Message | Request[Any]]
) -> list[TaskRecord]:
    named: set[TaskId] = set()
    for item in batch:
        match item:
            case Reply() if task := book.tasks.get(item.number):
                named.add((task.requester, task.id))
                if task.terms.parent and isinstance(item, Delivered | Outcome):
                    named.add((task.requester, task.terms.parent))
            case Request(body=Submit(tasks=given)):
                named.update((item.sender.name, id) for t in given for id in (t.id, *t.needs))
            case Request(body=OneTask(id=name)):
                named.update(meanings(item.sender, name))
    tasks = await _read_by_id(storage, book, named)
    if any(isinstance(item, Request) and isinstance(item.body, OneTask) for item in batch):
        tasks += await _read_needs(storage, book, tasks)
    return tasks


async def _read_sweep(storage: Storage, book: Book) -> list[TaskRecord]:
    fetched = book.fetched
    fetched.sweep = sweep = next(iter(book.sweeps.values()), None)
    if not sweep:
        return []
    requester, _, name = sweep.key.partition("/")
    span = (sweep.after, sweep.until, _CHORES_PER_BATCH)
    page = await storage.connection.fetch(SQL["page_of_submission"], requester, name, *span)
    fetched.swept_until = page[-1]["number"] if len(page) == _CHORES_PER_BATCH else sweep.until
    matching = [row["number"] for row in page if row["status"] in sweep.statuses]
    fetched.swept = await _read_tasks(storage, book, matching)
    return fetched.swept + await _read_needs(storage, book, fetched.swept)


async def _read_needs(storage: Storage, book: Book, tasks: list[TaskRecord]) -> list[TaskRecord]:
    """What these would need if they were retried."""
    ended = (task for task in tasks if task.status != "accepted" and not task.in_market)
    return await _read_by_id(
        storage, book, {(t.requester, id) for t in ended for id in t.terms.needs}
    )


async def _read_by_id(storage: Storage, book: Book, ids: set[TaskId]) -> list[TaskRecord]:
    if missing := ids - book.by_id.keys():
        await _read_tasks(storage, book, await _numbers(storage, "specs_by_id", *columns(missing)))
    return [task for id in ids if (task := book.by_id.get(id))]


async def _read_chores(storage: Storage, book: Book, now: float) -> list[TaskRecord]:
    """Read the backlog that has room, the overdue tasks, and the waits that are over."""
    fetched = book.fetched
    if room := book.lanes_with_room():
        places = [min(free, _CHORES_PER_BATCH) for free in room.values()]
        front = await _numbers(storage, "front_of_backlog", list(room), places)
        fetched.backlog_front = await _read_tasks(storage, book, front)
    if now >= book.next_deadline:
        deadlines = await storage.read(book.deadlines, SQL["next_deadlines"], _CHORES_PER_BATCH)
        due = [deadline.number for deadline in deadlines if deadline.at <= now]
        fetched.overdue = await _read_tasks(storage, book, due)
        later = deadlines[min(len(due), _CHORES_PER_BATCH - 1) :]
        book.next_deadline = later[0].at if later else math.inf
    waiting: list[TaskRecord] = []
    if ended := list(islice(book.ended, _CHORES_PER_BATCH)):
        fetched.waits = await storage.read(book.waits, SQL["waits_on"], ended, _CHORES_PER_BATCH)
        fetched.ended = ended if len(fetched.waits) < _CHORES_PER_BATCH else []
        both_ends = {number for wait in fetched.waits for number in (wait.need, wait.dependant)}
        waiting = await _read_tasks(storage, book, list(both_ends))
    return [*fetched.backlog_front, *fetched.overdue, *waiting]


async def _numbers(storage: Storage, query: str, *arguments: Any) -> list[int]:
    return [row["number"] for row in await storage.connection.fetch(SQL[query], *arguments)]


async def _read_tasks(storage: Storage, book: Book, numbers: list[int]) -> list[TaskRecord]:
    if missing := [number for number in numbers if number not in book.tasks]:
        for row in await storage.connection.fetch(
            SQL["tasks_by_number"], missing, MAX_INLINE_BYTES
        ):
            fields = storage.fields("specs", row) | storage.fields("tasks", row)
            book.hold(TaskRecord(**fields, need_hashes=row["need_hashes"]))
    return [book.tasks[number] for number in numbers]
