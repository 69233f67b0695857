"""A database for each market, copied from one that is migrated already, as that is quicker."""

import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from weakref import WeakSet

import asyncpg

from bidproof.runtime.config import SERVICES
from bidproof.runtime.postgres import migrate
from bidproof_local.postgres import Postgres

_MIGRATED = "migrated"
_with_template: WeakSet[Postgres] = WeakSet()


@asynccontextmanager
async def scratch_database(postgres: Postgres, *, migrated: bool = True) -> AsyncIterator[str]:
    """Yield its URL, and drop it afterwards."""
    if migrated and postgres not in _with_template:
        await _make_template(postgres)
    name = f"market_{uuid.uuid4().hex}"
    template = _MIGRATED if migrated else "template1"
    # By default, each page would also pass through the buffers and the write-ahead log.
    await execute(postgres.url, f"CREATE DATABASE {name} TEMPLATE {template} STRATEGY FILE_COPY")
    try:
        yield postgres.url_of(name)
    finally:
        await execute(postgres.url, f"DROP DATABASE {name} (FORCE)")


async def execute(url: str, statement: str) -> None:
    async with connected(url) as connection:
        await connection.execute(statement)


@asynccontextmanager
async def connected(url: str) -> AsyncIterator[migrate.Connection]:
    connection = await asyncpg.connect(url)
    try:
        yield connection
    finally:
        await connection.close()


async def _make_template(postgres: Postgres) -> None:
    await execute(postgres.url, f"DROP DATABASE IF EXISTS {_MIGRATED}")  # of an attempt cut short
    await execute(postgres.url, f"CREATE DATABASE {_MIGRATED}")
    async with connected(postgres.url_of(_MIGRATED)) as connection:
        for name in (f"bidproof_{service}" for service in SERVICES):
            await connection.execute(f"SET search_path = {name}")
            await migrate.migrate(connection, name, name)
    _with_template.add(postgres)
