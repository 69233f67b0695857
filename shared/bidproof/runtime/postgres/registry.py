"""Principals and tokens as a standby knows them: from the database, one request at a time."""

from typing import Any

from bidproof.errors import Unavailable
from bidproof.protocol.principals import Principal
from bidproof.protocol.tokens import Token
from bidproof.runtime.postgres.connections import SILENCE_SECONDS
from bidproof.runtime.postgres.migrate import Pool
from bidproof.runtime.postgres.storage import Rows

# While that backend holds its lock, the schema is the one that its replica migrated, and any
# restore has been made good by that replica.
_IS_ACTIVE = """
SELECT FROM pg_locks WHERE pid = $1 AND locktype = 'advisory' AND granted
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
"""
_SENDER = f"""
SELECT EXISTS ({_IS_ACTIVE}) AS is_active, principals.*, tokens.*
FROM (SELECT) AS one
LEFT JOIN tokens ON digest = $3
LEFT JOIN principals ON name = coalesce(principal, $2)
"""


class Registry:
    """It has a connection to itself, so that it never waits behind long queries."""

    def __init__(self, rows: Rows, pool: Pool) -> None:
        self._rows = rows
        self._pool = pool

    async def is_active(self, backend: int) -> bool:
        return bool((await self._fetch(f"SELECT EXISTS ({_IS_ACTIVE})", backend))[0])

    async def look_up(
        self, name: str, digest: str | None, backend: int
    ) -> tuple[Principal | None, dict[str, Token]]:
        """The token with that digest if there is one, and its principal or else the named one."""
        row = await self._fetch(_SENDER, backend, name, digest)
        if not row["is_active"]:
            raise Unavailable("another replica is taking over")
        sender = Principal(**self._rows.fields("principals", row)) if row["name"] else None
        if not row["digest"]:
            return sender, {}
        return sender, {row["digest"]: Token(**self._rows.fields("tokens", row))}

    async def _fetch(self, query: str, *arguments: Any) -> Any:
        async with self._pool.acquire(timeout=SILENCE_SECONDS) as connection:
            return await connection.fetchrow(query, *arguments)
