"""A service's one writing connection, whose lock makes this replica the active one.

Postgres drops the lock with the connection, so a replica that has lost it cannot write.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from functools import lru_cache
from typing import Any, TypeVar

import asyncpg

from bidproof.runtime import database, sql
from bidproof.runtime.columns import Columns
from bidproof.runtime.database import SILENCE_SECONDS, STATEMENTS_KEPT
from bidproof.runtime.database_url import unusable
from bidproof.runtime.state import State
from bidproof.runtime.tables import Table

R = TypeVar("R")

PING_SECONDS = 2
_LOCK_POLL_SECONDS = 0.25
_READERS = 4

# With a column: asyncpg 0.32 writes past the end of a record that has none.
_NOTHING = "SELECT true"
_LOCK = "SELECT pg_try_advisory_lock(hashtextextended($1, 0))"

_COLUMN_TYPES = """
SELECT relname, attname, format_type(atttypid, NULL)
FROM pg_attribute JOIN pg_class ON pg_class.oid = attrelid
WHERE relnamespace = $1::text::regnamespace AND relkind = 'r' AND attnum > 0 AND NOT attisdropped
ORDER BY attnum
"""


class Storage:
    def __init__(self, connection: sql.Connection, readers: sql.Pool) -> None:
        self.connection = connection
        self.readers = readers
        self._sql_types: defaultdict[str, dict[str, str]] = defaultdict(dict)
        self._columns: dict[str, Columns] = {}
        self._heard_at = time.monotonic()

    @classmethod
    @asynccontextmanager
    async def take_over(
        cls, url: str, service: str, package: str, standing_by: Callable[[], None]
    ) -> AsyncIterator["Storage"]:
        """Wait until no other replica is active, then migrate the service's schema."""
        schema = f"bidproof_{service}"
        # Tables start empty, and a plan cached then would scan them once they are large.
        shared = {
            "search_path": schema,
            "application_name": schema,
            "enable_seqscan": "off",
            "jit": "off",
        }
        silence = f"{SILENCE_SECONDS}s"
        writer = {
            **shared,
            "plan_cache_mode": "force_generic_plan",
            "idle_session_timeout": silence,
            "idle_in_transaction_session_timeout": silence,
        }
        server, connection = await database.find_primary(url, writer)
        # Their filters are optional, so each query needs a plan for its own arguments.
        reader = {**shared, "plan_cache_mode": "force_custom_plan"}
        readers = await asyncpg.create_pool(
            min_size=0,
            max_size=_READERS,
            connect=lambda *_, **__: database.connect(server, reader),
            reset=_keep,
        )
        storage = cls(connection, readers)
        try:
            with database.explaining(server):
                await sql.pending_migrations(connection, schema, package)  # before standing by
                while not await connection.fetchval(_LOCK, schema):
                    standing_by()
                    await asyncio.sleep(_LOCK_POLL_SECONDS)
                await sql.migrate(connection, schema, package)
                await storage._learn_types(schema)
            yield storage
        except asyncpg.InsufficientPrivilegeError as error:
            raise unusable(f"Postgres at {server.address} says: {error}") from None
        finally:
            readers.terminate()
            connection.terminate()

    async def _learn_types(self, schema: str) -> None:
        for table, column, sql_type in await self.connection.fetch(_COLUMN_TYPES, schema):
            self._sql_types[table][column] = sql_type
        # asyncpg looks up a row type when it first meets it, and all at once is quicker.
        arrays = (f"${n}::{table}[]" for n, table in enumerate(self._sql_types, 1))
        await self.connection.prepare(f"SELECT {', '.join(arrays)}")

    async def load(self, state: State) -> None:
        for store in state.stores():
            if store.name not in self._columns:
                self._columns[store.name] = Columns(store, self._sql_types[store.name])
            if isinstance(store, Table) and store.resident:
                await self.read(store, f"SELECT * FROM {store.name} ORDER BY {store.key}")
        state.restore()

    async def read(self, table: Table[Any, R], query: str, *arguments: Any) -> list[R]:
        """Bring rows into a table. Those that it already holds stay as they are."""
        records = await self.connection.fetch(query, *arguments)
        return [table.remember(table.row_type(**self.fields(table.name, r))) for r in records]

    def fields(self, table: str, record: Any) -> dict[str, Any]:
        """The columns of one table, out of a record that may join several."""
        return self._columns[table].fields(record)

    async def save(self, stores: list[Any]) -> None:
        """Commit all changes as one statement: one transaction, and one round trip."""
        writes: dict[str, list[Any]] = {}
        for store in stores:
            columns = self._columns[store.name]
            if isinstance(store, Table):
                if store.written:
                    writes[columns.write] = columns.array(store.written.values())
                    store.written = {}
                if store.dropped:
                    writes[columns.delete] = list(store.dropped)
                    store.dropped = set()
            elif store.added:
                writes[columns.write] = columns.array(store.added)
                store.added = []
        if writes:
            await self.connection.execute(_as_one(*writes), *writes.values())
            self._heard_at = time.monotonic()

    async def prove_active(self) -> None:
        """Keep the lock while idle, and fail if it was lost during a pause."""
        if time.monotonic() - self._heard_at > PING_SECONDS:
            await self.connection.execute(_NOTHING)
            self._heard_at = time.monotonic()


async def check_database(url: str, services: Iterable[str]) -> None:
    """Raise what would keep these services from starting, and change nothing."""
    server, connection = await database.find_primary(url, {})
    try:
        with database.explaining(server):
            await connection.execute("BEGIN")
            for name in (f"bidproof_{service}" for service in services):
                await sql.ensure_schema(connection, name)
                await sql.pending_migrations(connection, name, name)
            await connection.execute("ROLLBACK")
    finally:
        connection.terminate()


@lru_cache(maxsize=STATEMENTS_KEPT)
def _as_one(*writes: str) -> str:
    steps = (f"w{n} AS ({write.replace('$', f'${n}')})" for n, write in enumerate(writes, 1))
    return f"WITH {', '.join(steps)} {_NOTHING}"


async def _keep(_: object) -> None:
    """Readers change no session state, so skip the round trip that would reset it."""
