"""Reads tasks into the ledger's memory."""

from collections.abc import Iterable
from typing import Any

from bidproof.protocol.limits import MAX_INLINE_BYTES
from bidproof.runtime.postgres.storage import Storage
from bidproof_ledger.rows.tasks import TaskRecord
from bidproof_ledger.sql.reads import SQL, columns
from bidproof_ledger.state import LedgerState, TaskId

# At a start it reads every task in the market, and must not fall silent while it takes them in.
_PAGE_TASKS = 1000


class Loader:
    """Remembers each task that it was asked for, whether or not it had to read it."""

    def __init__(self, storage: Storage, state: LedgerState) -> None:
        self.storage = storage
        self.state = state
        self.touched: list[TaskRecord] = []

    async def fetch(self, query: str, *arguments: Any) -> list[Any]:
        return await self.storage.connection.fetch(SQL[query], *arguments)

    async def found_by(self, query: str, *arguments: Any) -> list[TaskRecord]:
        """The tasks whose numbers are the first column of a query."""
        return await self.by_number([row[0] for row in await self.fetch(query, *arguments)])

    async def by_number(self, numbers: list[int]) -> list[TaskRecord]:
        state, fields = self.state, self.storage.fields
        missing = [number for number in numbers if number not in state.tasks]
        for start in range(0, len(missing), _PAGE_TASKS):
            page = missing[start : start + _PAGE_TASKS]
            for row in await self.fetch("tasks_by_number", page, MAX_INLINE_BYTES):
                stored = fields("specs", row) | fields("tasks", row)
                # A need that is being redone after an audit has no result, and so matches no hash.
                hashes = [result_hash or "" for result_hash in row["need_hashes"]]
                state.hold(TaskRecord(**stored, need_hashes=hashes))
        tasks = [state.tasks[number] for number in numbers]
        self.touched += tasks
        return tasks

    async def by_id(self, ids: set[TaskId]) -> list[TaskRecord]:
        if missing := ids - self.state.by_id.keys():
            await self.found_by("specs_by_id", *columns(missing))
        tasks = [task for id in ids if (task := self.state.by_id.get(id))]
        self.touched += tasks
        return tasks

    async def parents_of(self, tasks: Iterable[TaskRecord]) -> None:
        await self.by_id({(t.requester, t.terms.parent) for t in tasks if t.terms.parent})

    async def needs_of(self, tasks: Iterable[TaskRecord]) -> None:
        """What these would need if they began anew."""
        await self.by_id({(task.requester, id) for task in tasks for id in task.terms.needs})
