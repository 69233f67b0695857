"""Spares asyncpg its slow look-up of row types, which is half of what Postgres does for a market.

The tests' databases are copies of one, and so have the same types under the same ids.
"""

import asyncpg

# It changes when one of the tables is altered, or another has its id.
_COLUMNS = """
SELECT attrelid, attname, atttypid, attisdropped
FROM pg_attribute
WHERE attrelid = ANY(ARRAY(
    SELECT typrelid FROM pg_type
    WHERE oid = ANY($1::oid[] || ARRAY(SELECT typelem FROM pg_type WHERE oid = ANY($1::oid[])))
))
"""


def remember_types(monkeypatch):
    """Services in other processes still look them up."""
    look_up, known = asyncpg.Connection._introspect_types, {}

    async def remembered(connection, ids, timeout):
        columns, statement = await connection._Connection__execute(
            _COLUMNS, (list(ids),), 0, timeout
        )
        key = frozenset(ids), frozenset(map(tuple, columns))
        if key not in known:
            known[key], statement = await look_up(connection, ids, timeout)
        return known[key], statement

    monkeypatch.setattr(asyncpg.Connection, "_introspect_types", remembered)
