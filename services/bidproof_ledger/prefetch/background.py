"""Reads the next bounded piece of each job that no message sets off."""

import math
from collections.abc import Callable
from itertools import accumulate, islice, takewhile
from typing import TypeVar

from bidproof.market.messages import SignedAnswer
from bidproof.proofs import merkle
from bidproof.protocol.admin import Prune
from bidproof.protocol.files import FileRef
from bidproof.protocol.limits import MIB
from bidproof.runtime.core.codec import reader_of
from bidproof_ledger.prefetch.tasks import Loader
from bidproof_ledger.rows import reliance_key
from bidproof_ledger.rows.tasks import TaskRecord
from bidproof_ledger.sql.reads import SQL, columns
from bidproof_ledger.state import Page, Pruning

C = TypeVar("C")

_PER_BATCH = 500
_ANSWERS_BYTES = 16 * MIB
_ANSWER_COLUMNS = (
    *("work", "kind", "agent", "owner", "family", "version", "build"),
    *("round", "price", "result_hash", "signature"),
)
_FILES = reader_of(dict[str, FileRef])


async def read_background_work(loader: Loader, now: float) -> None:
    state, fetched = loader.state, loader.state.fetched
    if room := state.lanes_with_room():
        places = [min(free, _PER_BATCH // len(room) + 1) for free in room.values()]
        front = await loader.found_by("front_of_backlog", list(room), places)
        fetched.backlog_front = _within_bytes(front, lambda task: task.auditing)
        await read_old_answers(loader, [task for task in fetched.backlog_front if task.auditing])
    if deferred := list(islice(state.deferred.values(), _PER_BATCH)):
        decided = _within_bytes(await loader.by_number([d.number for d in deferred]))
        fetched.deferred = deferred[: len(decided)]
        await read_old_answers(loader, decided)
        await loader.parents_of(decided)
    if now >= state.next_deadline:
        await _read_deadlines(loader, now)
    if ended := list(islice(state.ended, _PER_BATCH)):
        fetched.waits = await loader.storage.read(state.waits, SQL["waits_on"], ended, _PER_BATCH)
        fetched.ended = [state.ended[n] for n in ended] if len(fetched.waits) < _PER_BATCH else []
        await loader.by_number([n for wait in fetched.waits for n in (wait.need, wait.dependant)])
    if sweep := next(iter(state.sweeps.values()), None):
        span = (*sweep.key.split("/", 1), sweep.after, sweep.until, _PER_BATCH)
        rows = await loader.fetch("page_of_submission", *span)
        tasks = await loader.by_number([n for n, status in rows if status in sweep.statuses])
        fetched.sweep = Page(sweep, tasks, rows[-1][0] if len(rows) == _PER_BATCH else None)
        await loader.needs_of(tasks if sweep.action == "retry" else ())
        await loader.parents_of(tasks if sweep.action == "retry" else ())
    if suspicion := next(iter(state.suspicions.values()), None):
        keys = reliance_key(suspicion.key, 0), reliance_key(suspicion.key, suspicion.before)
        tasks = await loader.found_by("latest_reliance", *keys, min(suspicion.left, _PER_BATCH))
        fetched.suspicion = _page(suspicion, tasks)
    if correction := next(iter(state.corrections.values()), None):
        tasks = await loader.found_by(
            "dependants_of", correction.number, correction.after, _PER_BATCH
        )
        fetched.correction = _page(correction, tasks)
        await loader.by_number([correction.number])
        await loader.needs_of(tasks)


def _within_bytes(
    tasks: list[TaskRecord], needs_answers: Callable[[TaskRecord], bool] = lambda task: True
) -> list[TaskRecord]:
    """The first of these tasks, as far as their answers suit one batch."""
    before = accumulate((task.answers_bytes * needs_answers(task) for task in tasks), initial=0)
    return [task for task, size in zip(tasks, before, strict=False) if size < _ANSWERS_BYTES]


def _page(job: C, tasks: list[TaskRecord]) -> Page[C]:
    return Page(job, tasks, tasks[-1].number if len(tasks) == _PER_BATCH else None)


async def _read_deadlines(loader: Loader, now: float) -> None:
    state = loader.state
    deadlines = await loader.storage.read(state.deadlines, SQL["next_deadlines"], _PER_BATCH)
    due = [deadline.number for deadline in deadlines if deadline.at <= now]
    state.fetched.overdue = await loader.by_number(due)
    later = deadlines[min(len(due), _PER_BATCH - 1) :]
    state.next_deadline = later[0].at if later else math.inf


async def read_old_answers(loader: Loader, tasks: list[TaskRecord]) -> None:
    if not tasks:
        return
    fetched = loader.state.fetched
    tasks = [task for task in tasks if task.number not in fetched.answers]
    numbers, places = columns((task.number, task.answers_from) for task in tasks)
    for row in await loader.fetch("answers_to_recheck", numbers, places):
        said = {name: row[name] for name in _ANSWER_COLUMNS}
        answer = SignedAnswer(**said, files=_FILES(row["files"]), body=row["body"].decode())
        fetched.answers.setdefault(row["task"], []).append(answer)
    for number, owner in await loader.fetch("exposures_of", numbers):
        fetched.exposed.setdefault(number, []).append(owner)


async def log_has_lost_entries(loader: Loader) -> bool:
    """Whether the stored log lacks something that was signed under its origin."""
    state = loader.state
    if not state.last_signed or state.last_signed[1] == state.head.cites:
        return False
    signed = state.last_signed[0]
    if signed.origin != state.head.origin or signed.size > state.head.size:
        return True
    leaves = {leaf for leaf, _ in merkle.nodes_of((0, signed.size))}
    nodes = dict(await loader.fetch("log_nodes", leaves))
    return merkle.hash_of((0, signed.size), lambda leaf: nodes.get(leaf, b"")) != signed.root


async def read_prunable(loader: Loader, prune: Prune) -> None:
    rows = await loader.fetch("prunable", prune.start, prune.before, _PER_BATCH)
    old = list(takewhile(lambda row: row["is_old"], rows))
    sizes = {row["task"]: row["input_bytes"] for row in old if row["is_free"]}
    tasks = await loader.by_number(list(sizes))
    await loader.storage.read(loader.state.event_pages, SQL["event_pages_of"], list(sizes))
    after = old[-1]["index"] + 1 if old else prune.start
    page = Page(Pruning(sizes, after), tasks, after if len(old) == _PER_BATCH else None)
    loader.state.fetched.prunable[prune] = page
