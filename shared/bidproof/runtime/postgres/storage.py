"""A service's tables in Postgres, behind the lock that makes this replica the active one.

Postgres drops the lock with the one connection that writes, so a replica without it cannot write.
"""

import asyncio
import sys
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable
from contextlib import asynccontextmanager
from functools import lru_cache
from typing import Any, TypeVar, cast

import asyncpg

from bidproof.common.asyncio_tasks import end
from bidproof.errors import SetupError
from bidproof.protocol.limits import MIB
from bidproof.runtime.core.state import State
from bidproof.runtime.core.tables import Table
from bidproof.runtime.postgres import connections, migrate
from bidproof.runtime.postgres.columns import Columns
from bidproof.runtime.postgres.connections import STATEMENTS_KEPT
from bidproof.runtime.postgres.errors import explaining
from bidproof.runtime.postgres.url import Server, unusable
from bidproof.runtime.postgres.writer import NOTHING, Writer, writer_settings

R = TypeVar("R")

_LOCK_POLL_SECONDS = 0.25
_READERS = 4
_FIRST_PAGE_ROWS = 16
_PAGE_ROWS = 2000
_PAGE_BYTES = 2 * MIB

_LOCK = "SELECT pg_try_advisory_lock(hashtextextended($1, 0))"

_COLUMN_TYPES = """
SELECT relname, attname, format_type(atttypid, NULL)
FROM pg_attribute JOIN pg_class ON pg_class.oid = attrelid
WHERE relnamespace = $1::text::regnamespace AND relkind = 'r' AND attnum > 0 AND NOT attisdropped
ORDER BY attnum
"""


class Rows:
    """The tables as any replica may read them."""

    def __init__(self, readers: migrate.Pool) -> None:
        self.readers = readers
        self._sql_types: defaultdict[str, dict[str, str]] = defaultdict(dict)
        self._columns: dict[str, Columns] = {}

    async def learn_columns(self, schema: str, state: State) -> None:
        """For a standby, which loads no rows."""
        self._note_types(await self.readers.fetch(_COLUMN_TYPES, schema))
        self._map(state)

    async def has_schema_of(self, package: str) -> bool:
        """Whether the stored schema is neither older nor newer than this release's."""
        async with self.readers.acquire() as pooled:
            connection = cast(migrate.Connection, pooled)
            try:
                return not await migrate.pending_migrations(connection, package, package)
            except SetupError:
                return False

    def fields(self, table: str, record: Any) -> dict[str, Any]:
        """The columns of one table, out of a record that may join several."""
        return self._columns[table].fields(record)

    def _note_types(self, records: list[asyncpg.Record]) -> None:
        for table, column, sql_type in records:
            self._sql_types[table][column] = sql_type

    def _map(self, state: State) -> None:
        for store in state.stores():
            if store.name not in self._columns:
                self._columns[store.name] = Columns(store, self._sql_types[store.name])


class Storage(Rows):
    def __init__(self, connection: Writer, readers: migrate.Pool) -> None:
        super().__init__(readers)
        self.connection = connection

    @classmethod
    @asynccontextmanager
    async def take_over(
        cls,
        url: str,
        service: str,
        package: str,
        standing_by: Callable[[], None],
        meanwhile: Callable[[Rows, migrate.Pool], Coroutine[Any, Any, None]] | None = None,
    ) -> AsyncIterator["Storage"]:
        """Wait until no other replica is active, then migrate the service's schema.

        `meanwhile` runs during that wait, with the readers and one more connection.
        """
        schema = f"bidproof_{service}"
        # Tables start empty, and a plan cached then would scan them once they are large.
        shared = {
            "search_path": schema,
            "application_name": schema,
            "enable_seqscan": "off",
            "jit": "off",
        }
        writer = {**shared, **writer_settings(), "plan_cache_mode": "force_generic_plan"}
        server, connection = await connections.find_primary(url, writer)
        # Their filters are optional, so each query needs a plan for its own arguments.
        reader = {**shared, "plan_cache_mode": "force_custom_plan"}
        readers = await _pool(server, reader, _READERS)
        spare = await _pool(server, shared, 1)
        waiting: list[asyncio.Task[None]] = []
        try:
            with explaining(server):
                await migrate.pending_migrations(connection, schema, package)  # before standing by
                try:
                    while not await connection.fetchval(_LOCK, schema):
                        standing_by()
                        if meanwhile and not waiting:
                            waiting.append(asyncio.create_task(meanwhile(Rows(readers), spare)))
                        if waiting and waiting[0].done():
                            waiting[0].result()
                        await asyncio.sleep(_LOCK_POLL_SECONDS)
                finally:
                    spare.terminate()
                    await end(*waiting)
                await migrate.migrate(connection, schema, package)
                backend = await connection.fetchval("SELECT pg_backend_pid()")
                storage = cls(Writer(server, connection, backend), readers)
                await storage._learn_types(schema)
            yield storage
        except asyncpg.InsufficientPrivilegeError as error:
            raise unusable(f"Postgres at {server.address} says: {error}") from None
        finally:
            readers.terminate()
            connection.terminate()

    async def _learn_types(self, schema: str) -> None:
        self._note_types(await self.connection.fetch(_COLUMN_TYPES, schema))
        # asyncpg looks up a row type when it first meets it, and all at once is quicker.
        arrays = [f"${n}::{table}[]" for n, table in enumerate(self._sql_types, 1)]
        await self.connection.execute(f"SELECT {', '.join(arrays)}", *(None for _ in arrays))

    async def load(self, state: State) -> None:
        self._map(state)
        for store in state.stores():
            if isinstance(store, Table) and store.resident:
                await self._read_whole(store)
        await self.connection.meanwhile(state.restore)

    async def _read_whole(self, table: Table[Any, Any]) -> None:
        """By pages, so that only one is held twice. They are consistent, as nobody else writes."""
        select, order = f"SELECT * FROM {table.name}", f"ORDER BY {table.key} LIMIT $1"
        limit = _FIRST_PAGE_ROWS
        page = await self.connection.fetch(f"{select} {order}", limit)
        while len(self._remember(table, page)) == limit:
            size = sum(sum(map(sys.getsizeof, record)) for record in page)
            limit = min(limit * _PAGE_BYTES // size + 1, _PAGE_ROWS)
            later = f"{select} WHERE {table.key} > $2 {order}"
            page = await self.connection.fetch(later, limit, page[-1][table.key])

    async def read(self, table: Table[Any, R], query: str, *arguments: Any) -> list[R]:
        """Bring rows into a table. Those that it already holds stay as they are."""
        return self._remember(table, await self.connection.fetch(query, *arguments))

    def _remember(self, table: Table[Any, R], records: list[asyncpg.Record]) -> list[R]:
        return [table.remember(table.row_type(**self.fields(table.name, r))) for r in records]

    async def vacuum(self, stores: list[Any]) -> None:
        """Free the room of deleted working rows. Autovacuum may come gigabytes later."""
        working = ", ".join(s.name for s in stores if isinstance(s, Table) and s.resident)
        async with self.readers.acquire() as connection:
            await connection.execute(f"VACUUM (SKIP_LOCKED, TRUNCATE false) {working}")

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


async def check_database(url: str, services: Iterable[str]) -> None:
    """Raise what would keep these services from starting, and change nothing."""
    server, connection = await connections.find_primary(url, {})
    try:
        with explaining(server):
            await connection.execute("BEGIN")
            for name in (f"bidproof_{service}" for service in services):
                await migrate.ensure_schema(connection, name)
                await migrate.pending_migrations(connection, name, name)
            await connection.execute("ROLLBACK")
    finally:
        connection.terminate()


@lru_cache(maxsize=STATEMENTS_KEPT)
def _as_one(*writes: str) -> str:
    steps = (f"w{n} AS ({write.replace('$', f'${n}')})" for n, write in enumerate(writes, 1))
    return f"WITH {', '.join(steps)} {NOTHING}"


async def _pool(server: Server, settings: dict[str, str], size: int) -> migrate.Pool:
    """It connects only once it is used."""
    return await asyncpg.create_pool(
        min_size=0,
        max_size=size,
        connect=lambda *_, **__: connections.connect(server, settings),
        reset=_keep,
    )


async def _keep(_: object) -> None:
    """Readers change no session state, so skip the round trip that would reset it."""
