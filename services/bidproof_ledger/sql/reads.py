"""The statements of `reads.sql`."""

from collections.abc import Iterable
from typing import Any

from bidproof.runtime.postgres.named_queries import queries_of

SQL = queries_of("bidproof_ledger.sql", "reads.sql")


def columns(pairs: Iterable[tuple[Any, Any]]) -> tuple[list[Any], list[Any]]:
    """Pairs, such as task ids, as the two arrays that the queries take."""
    listed = list(pairs)
    return [first for first, _ in listed], [second for _, second in listed]
