"""Reads tasks into the ledger's memory."""

from collections.abc import Iterable
from typing import Any

from bidproof.limits import MAX_INLINE_BYTES
from bidproof.runtime.sql import queries_of
from bidproof.runtime.storage import Storage
from bidproof_ledger.rules.book import Book, TaskId
from bidproof_ledger.rules.records import TaskRecord

SQL = queries_of("bidproof_ledger")
# At a start it reads every task in the market, and must not fall silent while it takes them in.
_PAGE_TASKS = 1000


def columns(pairs: Iterable[tuple[Any, Any]]) -> tuple[list[Any], list[Any]]:
    """Pairs, such as task ids, as the two arrays that the queries take."""
    listed = list(pairs)
    return [first for first, _ in listed], [second for _, second in listed]


class Loader:
    """Remembers each task that it was asked for, whether or not it had to read it."""

    def __init__(self, storage: Storage, book: Book) -> None:
        self.storage = storage
        self.book = book
        self.touched: list[TaskRecord] = []

    async def fetch(self, query: str, *arguments: Any) -> list[Any]:
        return await self.storage.connection.fetch(SQL[query], *arguments)

    async def found_by(self, query: str, *arguments: Any) -> list[TaskRecord]:
        """The tasks whose numbers are the first column of a query."""
        return await self.by_number([row[0] for row in await self.fetch(query, *arguments)])

    async def by_number(self, numbers: list[int]) -> list[TaskRecord]:
        book, fields = self.book, self.storage.fields
        missing = [number for number in numbers if number not in book.tasks]
        for start in range(0, len(missing), _PAGE_TASKS):
            page = missing[start : start + _PAGE_TASKS]
            for row in await self.fetch("tasks_by_number", page, MAX_INLINE_BYTES):
                stored = fields("specs", row) | fields("tasks", row)
                # A need that is being redone after an audit has no result, and so matches no hash.
                hashes = [result_hash or "" for result_hash in row["need_hashes"]]
                book.hold(TaskRecord(**stored, need_hashes=hashes))
        tasks = [book.tasks[number] for number in numbers]
        self.touched += tasks
        return tasks

    async def by_id(self, ids: set[TaskId]) -> list[TaskRecord]:
        if missing := ids - self.book.by_id.keys():
            await self.found_by("specs_by_id", *columns(missing))
        tasks = [task for id in ids if (task := self.book.by_id.get(id))]
        self.touched += tasks
        return tasks

    async def parents_of(self, tasks: Iterable[TaskRecord]) -> None:
        await self.by_id({(t.requester, t.terms.parent) for t in tasks if t.terms.parent})

    async def needs_of(self, tasks: Iterable[TaskRecord]) -> None:
        """What these would need if they began anew."""
        await self.by_id({(task.requester, id) for task in tasks for id in task.terms.needs})
