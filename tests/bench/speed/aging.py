"""Ages a stopped market by copying its finished tasks, with all their rows, under new numbers."""

import asyncio

from bidproof.proofs.merkle import HASH_BYTES
from bidproof_testing.databases import connected

_TASKS = "ARRAY(SELECT unnest(tasks) + copy * {tasks})"
# By table, what differs in each copy. The copied log has the right size, but would fail an audit.
_SHIFTED = {
    "stored_answers": {"task": "task + copy * {tasks}"},
    "event_pages": {"last": "last + copy * {events}", "tasks": _TASKS},
    "involved_tasks": {"key": "key || copy", "tasks": _TASKS},
    "specs": {"number": "number + copy * {tasks}", "id": "md5(id || copy)"},
    "transfers": {"task": "task + copy * {tasks}"},
    "tasks": {"number": "number + copy * {tasks}"},
    "log": {"index": "index + copy * {entries}", "task": "task + copy * {tasks}"},
    "notices": {"number": "number + copy * {entries}"},
}
_COLUMNS = """
SELECT attname FROM pg_attribute
WHERE attrelid = $1::text::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum
"""
_IN_LEDGER = "SET search_path = bidproof_ledger"


async def multiply(database_url, times):
    """Return how many tasks are then stored."""
    async with connected(database_url) as database:
        await database.execute(_IN_LEDGER)
        sizes = dict(await database.fetch("SELECT name, value FROM counters"))
        sizes["entries"] = await database.fetchval("SELECT size FROM log_head")
        await asyncio.gather(*(_copy(database_url, table, times, sizes) for table in _SHIFTED))
        await database.execute("UPDATE counters SET value = value * $1", times)
        entries = sizes["entries"] * times
        subtrees = bytes(HASH_BYTES * entries.bit_count())
        await database.execute("UPDATE log_head SET size = $1, subtrees = $2", entries, subtrees)
        await database.execute("VACUUM ANALYZE")
        return await database.fetchval("SELECT count(*) FROM tasks WHERE status = 'accepted'")


async def _copy(database_url, table, times, sizes):
    async with connected(database_url) as database:
        await database.execute(_IN_LEDGER)
        names = [name for (name,) in await database.fetch(_COLUMNS, table)]
        values = (_SHIFTED[table].get(name, f'"{name}"').format(**sizes) for name in names)
        in_order = f"SELECT * FROM {table} WHERE copy > 0 OFFSET 0"  # one whole copy after another
        await database.execute(
            f"INSERT INTO {table} SELECT {', '.join(values)} "
            f"FROM generate_series(1, $1) copy, LATERAL ({in_order}) original",
            times - 1,
        )
