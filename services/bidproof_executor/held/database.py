"""An agent's own SQLite file. The agent works on without it if it cannot be used."""

import os
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import structlog

from bidproof.errors import BidproofError
from bidproof.protocol.credentials import Credentials

T = TypeVar("T")

SUFFIX = ".held"
FILE = "answers.sqlite"

_BUSY_SECONDS = 10
_LONGEST_LOG_BYTES = 8 * 2**20

log = structlog.get_logger()


def folder_of(creds: Path) -> Path:
    """Where the agent with these credentials, which need not exist yet, keeps its answers."""
    name = creds.name.removesuffix(".creds")
    if not (shared := os.environ.get("BIDPROOF_HELD_DIR")):
        return creds.absolute().with_name(name + SUFFIX)
    with suppress(BidproofError):
        name = Credentials.read(creds).name
    return Path(shared, name + SUFFIX).absolute()


def connect(folder: Path) -> sqlite3.Connection:
    folder.parent.mkdir(parents=True, exist_ok=True)
    folder.mkdir(mode=0o700, exist_ok=True)
    with suppress(FileExistsError):  # SQLite gives its other files the mode of this one
        (folder / FILE).touch(mode=0o600, exist_ok=False)
    connection = sqlite3.connect(folder / FILE, timeout=_BUSY_SECONDS)
    try:
        connection.executescript(
            f"""
            PRAGMA auto_vacuum = INCREMENTAL;
            PRAGMA journal_mode = WAL;
            PRAGMA journal_size_limit = {_LONGEST_LOG_BYTES};
            PRAGMA synchronous = OFF;
            PRAGMA secure_delete = ON;
            PRAGMA foreign_keys = ON;
            BEGIN; {Path(__file__).with_name("schema.sql").read_text()} COMMIT;
            PRAGMA synchronous = NORMAL;
            """
        )
    except BaseException:
        connection.close()
        raise
    return connection


class Database:
    """With no folder, it holds nothing."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._connection: sqlite3.Connection | None = None
        self._has_warned = False
        try:
            self._connection = self._open(folder) if folder else None
        except (OSError, sqlite3.Error) as error:
            self._warn(error)

    def attempt(
        self, action: Callable[[sqlite3.Connection], T], otherwise: T, *, flush: bool = False
    ) -> T:
        """One transaction, which outlives the process. With `flush`, it outlives a power cut."""
        if (connection := self._connection) is None:
            return otherwise
        try:
            if flush:
                connection.execute("PRAGMA synchronous = FULL")
            try:
                with connection:
                    return action(connection)
            finally:
                if flush:
                    connection.execute("PRAGMA synchronous = NORMAL")
        except (OSError, sqlite3.Error) as error:
            self._warn(error)
            return otherwise

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def _open(self, folder: Path) -> sqlite3.Connection:
        try:
            return connect(folder)
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode not in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT):
                raise
        log.warning("held_answers_damaged", folder=str(folder))
        for file in folder.glob(f"{FILE}*"):
            file.unlink()
        return connect(folder)

    def _warn(self, error: Exception) -> None:
        if not self._has_warned:
            self._has_warned = True
            cause = getattr(error, "sqlite_errorname", None) or getattr(error, "strerror", None)
            log.warning("cannot_hold_answers", folder=str(self._folder), cause=cause)
