"""The one way to Postgres: it finds the primary, and tells a mistake of set-up from an outage."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import asyncpg

from bidproof.errors import SetupError
from bidproof.runtime.postgres.errors import NoDatabase, explaining
from bidproof.runtime.postgres.migrate import Connection
from bidproof.runtime.postgres.url import Server, servers_of, unusable
from bidproof.runtime.server_versions import OLDEST_POSTGRES

# After this long without a word, either side gives the connection up.
SILENCE_SECONDS = 8
STATEMENTS_KEPT = 500


_POOLER_TRIALS = 3

_FACTS = """
SELECT current_setting('server_version_num')::int / 10000, current_setting('server_encoding'),
    pg_is_in_recovery(), pg_backend_pid()
"""
_SET = "SELECT set_config(name, value, false) FROM unnest($1::text[], $2::text[]) AS _(name, value)"


async def find_primary(url: str, settings: Mapping[str, str]) -> tuple[Server, Connection]:
    """Connect to the first of a URL's hosts that a service can write to."""
    failures: list[SetupError | NoDatabase] = []
    for server in servers_of(url):
        try:
            with explaining(server):
                return server, await _connect_if_suitable(server, settings)
        except (SetupError, NoDatabase) as failure:
            failures.append(failure)
    mistakes = (failure for failure in failures if isinstance(failure, SetupError))
    raise next(mistakes, NoDatabase("; ".join(map(str, failures))))


async def connect(server: Server, settings: Mapping[str, str]) -> Connection:
    """One more connection to the server that `find_primary` found."""
    connection = await _open(server)
    with _closing_on_failure(connection):
        await _apply(connection, {**server.settings, **settings})
    return connection


async def _connect_if_suitable(server: Server, settings: Mapping[str, str]) -> Connection:
    connection = await _open(server)
    with _closing_on_failure(connection):
        await _examine(connection, server)
        await _apply(connection, {**server.settings, **settings})
        if await connection.fetchval("SHOW transaction_read_only") == "on":
            raise unusable(
                f"Postgres at {server.address} allows only read-only transactions, "
                "since default_transaction_read_only is on"
            )
    return connection


async def _open(server: Server) -> Connection:
    return await asyncpg.connect(
        server.dsn,
        ssl=server.is_public or None,
        timeout=server.connect_seconds or SILENCE_SECONDS,
        command_timeout=SILENCE_SECONDS,
        statement_cache_size=STATEMENTS_KEPT,
        server_settings={"options": server.routing} if server.routing else None,
    )


async def _apply(connection: Connection, settings: Mapping[str, str]) -> None:
    """Not at start-up, where PgBouncer refuses all but a few."""
    await connection.execute(_SET, list(settings), list(settings.values()))


async def _examine(connection: Connection, server: Server) -> None:
    it = f"Postgres at {server.address}"
    major, encoding, is_standby, pid = await _ask(connection, _FACTS)
    if major < OLDEST_POSTGRES:
        raise unusable(f"{it} is version {major}, and bidproof needs {OLDEST_POSTGRES} or later")
    if encoding != "UTF8":
        raise unusable(
            f"{it} keeps this database in {encoding}, which cannot hold all text. "
            "Make one with `createdb --encoding=UTF8 --template=template0`"
        )
    # Not by target_session_attrs, to which a pooler answers with what a server once told it.
    if is_standby:  # it would grant the lock, and refuse every write
        raise NoDatabase(f"{it} is a read-only standby")
    is_relayed = pid != connection.get_server_pid()
    if is_relayed and await _shares_sessions(connection, server):
        raise unusable(
            f"{server.address} is a pooler in transaction mode, through which no lock can be held. "
            "Use session mode, or the database's direct address"
        )


async def _shares_sessions(connection: Connection, server: Server) -> bool:
    """Whether two clients that take turns ever meet each other's backend, or a new one."""

    async def backend_of(client: Connection) -> Any:
        return (await _ask(client, "SELECT pg_backend_pid()"))[0]

    ours = await backend_of(connection)
    rival = await _open(server)
    try:
        for _ in range(_POOLER_TRIALS):
            await rival.execute("BEGIN")
            is_shared = await backend_of(rival) == ours or await backend_of(connection) != ours
            await rival.execute("COMMIT")
            if is_shared or await backend_of(connection) != ours:
                return True
        return False
    finally:
        rival.terminate()


async def _ask(connection: Connection, query: str) -> asyncpg.Record:
    """By an unnamed statement, which leaves nothing behind in a session that others share."""
    (row,) = await (await connection.prepare(query, name="")).fetch()
    return row


@contextmanager
def _closing_on_failure(connection: Connection) -> Iterator[None]:
    try:
        yield
    except BaseException:
        connection.terminate()
        raise
