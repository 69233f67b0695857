"""Tells a mistake of set-up, which waiting cannot cure, from an outage.

Postgres's own errors are told apart by their codes. PgBouncer and TLS give none that would do, so
theirs are known by their words. The tests of set-ups meet these with real servers.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import asyncpg

from bidproof.errors import Unavailable
from bidproof.runtime.postgres.url import Server, unusable

FAILURES = (OSError, asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError)
# What waiting cannot cure, by the start of its SQLSTATE: a login, a name, a right or a setting.
_MISTAKEN_STATES = ("0A", "22", "28", "3D", "3F", "42", "55P02")
# PgBouncer gives all its errors one state, and those of TLS have none.
_MISTAKEN_WORDS = re.compile(
    "authentication failed|login rejected|no such (database|user)|does not exist|permission denied"
    "|pg_hba|unsupported startup|pooling mode|SSL required|rejected SSL|certificate|PEM lib"
)


class NoDatabase(Unavailable):
    """An outage. Its text holds no password or payload, so logs and /readyz may show it."""


@contextmanager
def explaining(server: Server) -> Iterator[None]:
    """Raise a failure as a `SetupError` or as `NoDatabase`, in Postgres's own words."""
    try:
        yield
    except asyncpg.PostgresError as error:
        # Without the details, which may quote a row.
        said = f"Postgres at {server.address} says: {error.args[0]}"
        if error.sqlstate.startswith(_MISTAKEN_STATES) or _MISTAKEN_WORDS.search(error.args[0]):
            raise unusable(said) from None
        raise NoDatabase(said) from None
    except (ValueError, *FAILURES) as error:
        if isinstance(error, ValueError) or _MISTAKEN_WORDS.search(str(error)):
            raise unusable(f"{error}{_advice_on_tls(server, error)}") from None
        cause = str(error) or "timed out"
        raise NoDatabase(f"Postgres does not answer at {server.address}: {cause}") from None


def _advice_on_tls(server: Server, error: Exception) -> str:
    if not (server.is_public and "certificate" in str(error)):
        return ""
    return (
        ". With channel_binding=require or sslmode=verify-full, a public authority must vouch for "
        "the server, or else the one whose file is named in sslrootcert"
    )
