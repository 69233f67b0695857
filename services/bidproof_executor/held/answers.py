"""The answers that an agent holds, within a limit on their size."""

import json
import os
import sqlite3
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from sqlite3 import Connection
from typing import Any, NamedTuple

from pydantic_core import to_json

from bidproof.agent.job import Job
from bidproof.errors import Invalid, SetupError
from bidproof.protocol.files import FileRef
from bidproof.protocol.limits import MIB
from bidproof.protocol.work import is_current
from bidproof_executor.held.database import FILE, Database, connect

_DEFAULT_MIB = 1024
# An old SQLite takes no more than 999 values in a statement.
_KEYS_PER_QUERY = 500
_INSERT = "INSERT INTO answers VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)"

# The id, build and `fresh` of each key's answers, latest first.
_ByKey = dict[str, list[tuple[int, str, str | None]]]


class Question(NamedTuple):
    key: str
    fresh: str | None
    # The answer's files are in its folder `out`, or are put there.
    job: Job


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

    def find(self, questions: Sequence[Question], build: str) -> list[Answer | None]:
        keys = [question.key for question in questions]
        held: _ByKey = self._database.attempt(partial(_held_under, keys), {})

        def find(question: Question) -> Answer | None:
            for id, its_build, its_fresh in held[question.key]:
                if is_current(its_build, build) and question.fresh in (None, its_fresh):
                    with suppress(ValueError, Invalid):  # it is damaged
                        return self._database.attempt(partial(_restore, id, question.job), None)
            return None

        found = [find(question) if question.key in held else None for question in questions]
        now = time.time()
        # Apart, so that a full disk does not hide what is held.
        if used := [(now, key, it.build) for key, it in zip(keys, found, strict=True) if it]:
            query = "UPDATE answers SET used_at = ? WHERE key = ? AND build = ?"
            self._database.attempt(lambda db: db.executemany(query, used), None)
        return found

    def keep(self, answered: Sequence[tuple[Question, Answer]]) -> None:
        """In one transaction or, if that fails, as many as can be kept one by one."""
        if self._database.attempt(partial(self._replace, answered), False):
            return
        for question, answer in answered:
            # First, so that an answer that cannot be kept still ends the one that it replaces.
            self.forget(question.key, answer.build)
            self._database.attempt(partial(self._replace, [(question, answer)]), False)

    def forget(self, key: str, build: str) -> None:
        self._database.attempt(partial(_delete, [(key, build)]), None)

    def _replace(self, answered: Sequence[tuple[Question, Answer]], db: Connection) -> bool:
        latest = {(question.key, answer.build): (question, answer) for question, answer in answered}
        _delete(latest, db)
        now, without_files = time.time(), []
        for (key, fresh, job), (output, files, build) in latest.values():
            spelled = to_json(output)
            row = (key, build, fresh, now, now, to_json(files) if files else b"{}", spelled)
            if not files:
                without_files += [row] * (len(spelled) < self._limit_bytes)
            elif len(spelled) + sum(file.size for file in files.values()) < self._limit_bytes:
                _store_files(db.execute(_INSERT, row).lastrowid, files, job.out, db)
        db.executemany(_INSERT, without_files)
        self._evict(db)
        return True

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


def _held_under(keys: list[str], db: Connection) -> _ByKey:
    held: _ByKey = {}
    for start in range(0, len(keys), _KEYS_PER_QUERY):
        some = keys[start : start + _KEYS_PER_QUERY]
        marks = ",".join("?" * len(some))
        query = f"SELECT key, id, build, fresh FROM answers WHERE key IN ({marks}) ORDER BY id DESC"
        for key, id, build, fresh in db.execute(query, some).fetchall():
            held.setdefault(key, []).append((id, build, fresh))
    return held


def _delete(keys_and_builds: Iterable[tuple[str, str]], db: Connection) -> None:
    rows = [(key, build, build.partition(".")[0]) for key, build in keys_and_builds]
    db.executemany("DELETE FROM answers WHERE key = ? AND build IN (?, ?)", rows)


def _store_files(id: int | None, names: Iterable[str], folder: Path, db: Connection) -> None:
    for name in names:
        with (folder / name).open("rb") as file:
            chunks = enumerate(iter(partial(file.read, MIB), b""))
            rows = ((id, name, position, data) for position, data in chunks)
            db.executemany("INSERT INTO chunks VALUES (?, ?, ?, ?)", rows)


def _restore(id: int, job: Job, db: Connection) -> Answer | None:
    query = "SELECT build, files, output FROM answers WHERE id = ?"
    if not (row := db.execute(query, [id]).fetchone()):
        return None
    files = {name: FileRef(**file) for name, file in json.loads(row[1]).items()}
    is_whole = False
    try:
        for name in files:
            query = "SELECT data FROM chunks WHERE answer = ? AND name = ? ORDER BY position"
            with (job.out / name).open("wb") as file:
                file.writelines(data for (data,) in db.execute(query, (id, name)))
        is_whole = all(FileRef.of(job.out / name) == file for name, file in files.items())
    finally:
        for name in () if is_whole else files:  # the handler will run, and must find none
            (job.out / name).unlink(missing_ok=True)
    return Answer(json.loads(row[2]), files, row[0]) if is_whole else None


def _used_bytes(db: Connection) -> int:
    pages, free, size = (
        db.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("page_count", "freelist_count", "page_size")
    )
    return int((pages - free) * size)
