"""What an agent remembers of its builds from one start to the next."""

import os
import time
from collections.abc import Collection, Iterator, Mapping
from sqlite3 import Connection
from typing import Any, NamedTuple

from bidproof_executor.held.database import Database

_MOST_BUILDS = 100


class Written(NamedTuple):
    # As the handler's base counts the file, if it does.
    state: str | None
    is_certain: bool


class Manifests:
    """One that `only_looks` does not count a build as known, since no agent has offered it."""

    def __init__(self, database: Database, *, only_looks: bool = False) -> None:
        self._database = database
        self._only_looks = only_looks

    def of(
        self, capability: str, base: str, allowed: Collection[str]
    ) -> Iterator[tuple[str | None, list[tuple[str, str]]]]:
        """Each manifest, latest first. A spoiled one has no name, unless it is `allowed`."""
        builds = self._rows(
            "SELECT name, is_spoiled FROM builds WHERE capability = ? AND base = ? AND name != base"
            " ORDER BY used_at DESC",
            capability,
            base,
        )
        for name, is_spoiled in builds:
            query = "SELECT name, state FROM dependencies WHERE capability = ? AND build = ?"
            rows = self._rows(query, capability, name)
            is_usable = rows and (not is_spoiled or name in allowed)
            yield name if is_usable else None, [(os.fsdecode(each), state) for each, state in rows]

    def note(self, capability: str, base: str, name: str) -> bool:
        """Record a build as in use, and return whether no other is known."""

        def note(db: Connection) -> bool:
            if not self._only_looks:
                _use(db, capability, base, name)
            query = "SELECT 1 FROM builds WHERE capability = ? AND name NOT IN (?, ?)"
            others = db.execute(query, (capability, base, name)).fetchall()
            # Its first manifest is no other build than the base itself.
            query = "SELECT 1 FROM builds WHERE capability = ? AND base != ?"
            is_alone = not db.execute(query, (capability, base)).fetchall()
            return not others or (name == base and is_alone and len(others) == 1)

        return self._database.attempt(note, False)

    def extend(self, capability: str, base: str, name: str, states: Mapping[str, str]) -> bool:
        def extend(db: Connection) -> bool:
            _use(db, capability, base, name)
            rows = [(capability, name, os.fsencode(each), s) for each, s in states.items()]
            db.executemany("INSERT OR IGNORE INTO dependencies VALUES (?, ?, ?, ?)", rows)
            return True

        return self._database.attempt(extend, False, flush=True)

    def spoil(self, name: str) -> bool:
        query = "UPDATE builds SET is_spoiled = 1 WHERE name = ?"
        return self._database.attempt(lambda db: bool(db.execute(query, [name])), False, flush=True)

    def written(self, capability: str, code: str) -> dict[str, Written]:
        query = "SELECT name, state, is_certain FROM written WHERE capability = ? AND code = ?"
        rows = self._rows(query, capability, code)
        return {os.fsdecode(name): Written(state, bool(certain)) for name, state, certain in rows}

    def note_written(self, capability: str, code: str, name: str, written: Written | None) -> None:
        key = (capability, code, os.fsencode(name))
        if written:
            self._rows("INSERT OR REPLACE INTO written VALUES (?, ?, ?, ?, ?)", *key, *written)
        else:
            self._rows("DELETE FROM written WHERE capability = ? AND code = ? AND name = ?", *key)

    def _rows(self, query: str, *values: object) -> list[Any]:
        return self._database.attempt(lambda db: db.execute(query, values).fetchall(), [])


def _use(db: Connection, capability: str, base: str, name: str) -> None:
    db.execute(
        "INSERT INTO builds (capability, name, base, used_at) VALUES (?, ?, ?, ?)"
        " ON CONFLICT (capability, name) DO UPDATE SET used_at = excluded.used_at",
        (capability, name, base, time.time()),
    )
    db.execute(
        "DELETE FROM builds WHERE rowid IN (SELECT rowid FROM builds WHERE capability = ?"
        " ORDER BY used_at DESC LIMIT -1 OFFSET ?)",
        (capability, _MOST_BUILDS),
    )
