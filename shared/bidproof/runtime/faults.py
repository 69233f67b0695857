"""Tells an outage, which is waited out, from a fault, which must reach the user as an error."""

import time

import asyncpg
import nats.errors

from bidproof.common.logs import origin
from bidproof.errors import ServiceError, Unavailable
from bidproof.runtime.postgres.errors import FAILURES

# By the start of their SQLSTATE: a lost connection, a failover, a conflict, no connection free.
_PASSING_STATES = ("08", "25", "40", "53300", "55", "57")
_TRIES = 3
_FORGOTTEN_SECONDS = 60


def is_outage(error: BaseException) -> bool:
    if isinstance(error, asyncpg.PostgresError):
        return error.sqlstate.startswith(_PASSING_STATES)
    if isinstance(error, FileNotFoundError | PermissionError):
        return False
    return isinstance(error, (*FAILURES, Unavailable, nats.errors.Error))


class Faults:
    """Counts how often a service has stopped on the same fault."""

    def __init__(self, service: str) -> None:
        self._service = service
        self._last = ""
        self._last_at = 0.0
        self._times = 0

    def note(self, error: BaseException) -> ServiceError | None:
        """The error to give callers, once trying again has not helped."""
        fault, now = origin(error), time.monotonic()
        is_repeat = fault == self._last and now - self._last_at < _FORGOTTEN_SECONDS
        self._last, self._last_at, self._times = fault, now, self._times * is_repeat + 1
        if self._times < _TRIES:
            return None
        return ServiceError(f"the {self._service} keeps failing, with {named(error)}; see its log")


def named(error: BaseException) -> str:
    """Without its text, which may quote a payload."""
    return type(error).__name__
