"""Applies a service's numbered migrations."""

from importlib.resources import files
from typing import TYPE_CHECKING, TypeAlias

import asyncpg

from bidproof.errors import SetupError

if TYPE_CHECKING:
    Connection: TypeAlias = asyncpg.Connection[asyncpg.Record]
    Pool: TypeAlias = asyncpg.Pool[asyncpg.Record]
else:
    Connection, Pool = asyncpg.Connection, asyncpg.Pool

# Also its stored name, in the table `migrations`.
_RUNTIME = "bidproof.runtime"
# A migration may have to rewrite a large table.
_MIGRATION_SECONDS = 3600

_CREATE_HISTORY = """
CREATE TABLE migrations (
    package text NOT NULL,
    number int NOT NULL,
    applied_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (package, number)
)
"""


async def pending_migrations(
    connection: Connection, schema: str, package: str
) -> list[tuple[str, int, str]]:
    """The migrations that this schema lacks. One that is newer than the code is refused."""
    applied: dict[str, int] = {}
    if await _has_history(connection, schema):
        latest = f"SELECT package, max(number) FROM {schema}.migrations GROUP BY 1"
        applied = {row[0]: row[1] for row in await connection.fetch(latest)}
    pending = []
    for source in (_RUNTIME, package):
        scripts = sorted((files(source) / "migrations").iterdir(), key=lambda file: file.name)
        known = {int(script.name.partition("_")[0]): script for script in scripts}
        version = applied.get(source, 0)
        if version > max(known):
            raise SetupError(
                f"the schema {schema} is at migration {version} of {source}, but this release "
                f"knows only {max(known)}. Upgrade bidproof"
            )
        pending += [(source, n, script.read_text()) for n, script in known.items() if n > version]
    return pending


async def migrate(connection: Connection, schema: str, package: str) -> None:
    """Bring a schema up to date, wholly or not at all. The caller holds the service's lock."""
    pending = await pending_migrations(connection, schema, package)
    if not pending:
        return
    async with connection.transaction():
        await ensure_schema(connection, schema)
        if not await _has_history(connection, schema):
            await connection.execute(_CREATE_HISTORY)
        for source, number, script in pending:
            await connection.execute(script, timeout=_MIGRATION_SECONDS)
            await connection.execute("INSERT INTO migrations VALUES ($1, $2)", source, number)


async def ensure_schema(connection: Connection, schema: str) -> None:
    # Not IF NOT EXISTS, which takes the right to create one even where it exists.
    if not await connection.fetchval("SELECT to_regnamespace($1)::text", schema):
        await connection.execute(f"CREATE SCHEMA {schema}")


async def _has_history(connection: Connection, schema: str) -> bool:
    return bool(await connection.fetchval("SELECT to_regclass($1)::text", f"{schema}.migrations"))
