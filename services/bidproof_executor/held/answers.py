"""The answers that an agent holds, within a limit on their size."""

import json
import os
import sqlite3
import time
from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path
from sqlite3 import Connection
from typing import Any, NamedTuple

from pydantic_core import to_json

from bidproof.errors import SetupError
from bidproof.protocol.files import FileRef
from bidproof.protocol.limits import MIB
from bidproof.protocol.work import is_current
from bidproof_executor.held.database import FILE, Database, connect

_DEFAULT_MIB = 1024


class Answer(NamedTuple):
    output: Any
    files: Mapping[str, FileRef]
    build: str


def most_bytes() -> int:
    given = os.environ.get("BIDPROOF_HELD_MIB") or str(_DEFAULT_MIB)
    if not given.isdecimal():
        raise SetupError(
            f"BIDPROOF_HELD_MIB is {given!r}. Set it to a whole number of MiB, or 0 to hold nothing"
        )
    return int(given) * MIB


class HeldAnswers:
    def __init__(self, database: Database, limit_bytes: int) -> None:
        self._database = database
        self._limit_bytes = limit_bytes
        database.attempt(self._shrink, None)

    def find(
        self, key: str, fresh: str | None, build: str, folder: Callable[[], Path]
    ) -> Answer | None:
        """Its files are written to `folder`."""

        def find(db: Connection) -> Answer | None:
            query = "SELECT id, build, fresh FROM answers WHERE key = ? ORDER BY id DESC"
            for id, its_build, its_fresh in db.execute(query, [key]).fetchall():
                if is_current(its_build, build) and fresh in (None, its_fresh):
                    return _restore(db, id, folder)
            return None

        answer = self._database.attempt(find, None)
        if answer:  # apart, so that a full disk does not hide what is held
            query = "UPDATE answers SET used_at = ? WHERE key = ? AND build = ?"
            self._database.attempt(
                lambda db: db.execute(query, (time.time(), key, answer.build)), None
            )
        return answer

    def keep(self, key: str, fresh: str | None, answer: Answer, folder: Path | None) -> None:
        output = to_json(answer.output)
        size = len(output) + sum(file.size for file in answer.files.values())

        def keep(db: Connection) -> None:
            now = time.time()
            id = db.execute(
                "INSERT INTO answers VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
                (key, answer.build, fresh, now, now, to_json(answer.files), output),
            ).lastrowid
            for name in answer.files if folder else ():
                with Path(folder or "", name).open("rb") as file:
                    chunks = enumerate(iter(lambda: file.read(MIB), b""))
                    rows = ((id, name, position, data) for position, data in chunks)
                    db.executemany("INSERT INTO chunks VALUES (?, ?, ?, ?)", rows)
            self._evict(db)

        # First, so that an answer that cannot be kept still ends the one that it replaces.
        self.forget(key, answer.build)
        if size < self._limit_bytes:
            self._database.attempt(keep, None)

    def forget(self, key: str, build: str) -> None:
        query = "DELETE FROM answers WHERE key = ? AND build IN (?, ?)"
        builds = (build, build.partition(".")[0])
        self._database.attempt(lambda db: db.execute(query, (key, *builds)), None)

    def _evict(self, db: Connection) -> None:
        oldest = "DELETE FROM answers WHERE id = (SELECT id FROM answers ORDER BY used_at LIMIT 1)"
        while _used_bytes(db) > self._limit_bytes and db.execute(oldest).rowcount:
            pass

    def _shrink(self, db: Connection) -> None:
        """The limit may have been lowered."""
        self._evict(db)
        db.executescript("PRAGMA incremental_vacuum")


def erase(folder: Path, before: float) -> int:
    """Erase older answers, whether or not their agent runs, and return how many there were."""
    if not (folder / FILE).exists():
        return 0
    try:
        with closing(connect(folder)) as db:
            count = db.execute("DELETE FROM answers WHERE made_at < ?", [before]).rowcount
            db.executescript("PRAGMA incremental_vacuum")
            # Until then, the text is still in the log.
            is_busy, *_ = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    except (OSError, sqlite3.Error) as error:
        raise SetupError(f"cannot erase the held answers in {folder}: {error}") from None
    if is_busy:
        raise SetupError(f"the held answers in {folder} are in use. Prune again")
    return count


def _restore(db: Connection, id: int, folder: Callable[[], Path]) -> Answer | None:
    query = "SELECT build, files, output FROM answers WHERE id = ?"
    if not (row := db.execute(query, [id]).fetchone()):
        return None
    files = {name: FileRef(**file) for name, file in json.loads(row[1]).items()}
    is_whole = False
    try:
        for name in files:
            query = "SELECT data FROM chunks WHERE answer = ? AND name = ? ORDER BY position"
            with (folder() / name).open("wb") as file:
                file.writelines(data for (data,) in db.execute(query, (id, name)))
        is_whole = all(FileRef.of(folder() / name) == file for name, file in files.items())
    finally:
        for name in () if is_whole else files:  # the handler will run, and must find none
            (folder() / name).unlink(missing_ok=True)
    return Answer(json.loads(row[2]), files, row[0]) if is_whole else None


def _used_bytes(db: Connection) -> int:
    pages, free, size = (
        db.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("page_count", "freelist_count", "page_size")
    )
    return int((pages - free) * size)
