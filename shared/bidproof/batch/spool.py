"""Keeps the rows of a batch in a temporary database, so that memory does not grow with the file."""

import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from bidproof.sheets.scratch import scratch_database, using_scratch_databases

_SCHEMA = """
    CREATE TABLE entries (
        line, name, given_id, fingerprint, fields, row, is_plain, has_needs, is_repeat
    );
    CREATE INDEX by_given_id ON entries (given_id) WHERE given_id IS NOT NULL;
    CREATE TABLE contents (fingerprint PRIMARY KEY, occurrences) WITHOUT ROWID;
    CREATE TABLE matches (name PRIMARY KEY, id, more, retries) WITHOUT ROWID;
    CREATE INDEX by_task ON matches (id);
    CREATE TABLE changes (id PRIMARY KEY, submission, is_restored) WITHOUT ROWID;
    CREATE TABLE files (sha256 PRIMARY KEY, path) WITHOUT ROWID;
"""
_ENTRIES = """
    SELECT line, name, given_id, fingerprint, fields, row, is_plain, id, more, retries
    FROM entries LEFT JOIN matches USING (name)
"""


class Entry(NamedTuple):
    """One row. `fields` are its own, without the options'. Nothing in them is renamed yet."""

    line: int
    name: str
    given_id: str | None
    fingerprint: str
    fields_json: str
    # The input as the file has it, where the column of known answers was taken out of it.
    row_json: str | None = None
    # Whether its input is all of `fields`.
    is_plain: bool = False
    # Once the row is matched: its task, and if that is a new one, the fields that this adds.
    id: str = ""
    more_json: str | None = None
    retries: bool = False

    @property
    def fields(self) -> dict[str, Any]:
        fields: dict[str, Any] = json.loads(self.fields_json)
        return fields


class Spool:
    def __init__(self) -> None:
        self._db = scratch_database()
        self._db.executescript(_SCHEMA)

    def close(self) -> None:
        self._db.close()

    def add(self, entry: Entry, *, has_needs: bool, is_repeat: bool) -> int:
        """Keep an entry, and return its position."""
        added = self._db.execute(
            "INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (*entry[:7], has_needs, is_repeat),
        )
        assert added.lastrowid
        return added.lastrowid

    def count_occurrence(self, fingerprint: str) -> int:
        """How many rows have had this content, this one included."""
        counted = self._db.execute(
            "INSERT INTO contents VALUES (?, 1) "
            "ON CONFLICT DO UPDATE SET occurrences = occurrences + 1 RETURNING occurrences",
            (bytes.fromhex(fingerprint)[:16],),
        )
        return int(counted.fetchone()[0])

    def add_file(self, sha256: str, path: Path) -> None:
        self._db.execute("INSERT OR IGNORE INTO files VALUES (?, ?)", (sha256, bytes(path)))

    def take_file(self, sha256: str) -> Path | None:
        """Where a file is, the first time that it is asked for."""
        taken = list(self._rows("DELETE FROM files WHERE sha256 = ? RETURNING path", (sha256,)))
        return next((Path(os.fsdecode(path)) for (path,) in taken), None)

    def keep_first(self, rows: int, also: Iterable[str]) -> tuple[int, int]:
        """Drop later rows, but for those given these ids. Returns the rows and repeats left."""
        self._db.execute(
            "DELETE FROM entries WHERE rowid > ? AND "
            "(is_repeat OR given_id IS NULL OR given_id NOT IN (SELECT value FROM json_each(?)))",
            (rows, json.dumps(list(also))),
        )
        count, repeats = self._db.execute("SELECT count(*), sum(is_repeat) FROM entries").fetchone()
        return count, repeats

    def at(self, position: int) -> Entry:
        return next(self._select("WHERE entries.rowid = ?", position))

    def named(self, given_id: str) -> Entry | None:
        return next(
            self._select("WHERE given_id = ? ORDER BY entries.rowid LIMIT 1", given_id), None
        )

    def in_order(self) -> Iterator[Entry]:
        return self._select("ORDER BY entries.rowid")

    def ids(self) -> Iterator[str]:
        query = "SELECT id FROM entries JOIN matches USING (name) ORDER BY entries.rowid"
        return (id for (id,) in self._rows(query))

    def match(self, name: str, id: str, more: dict[str, Any] | None, *, retries: bool) -> None:
        with using_scratch_databases():
            fields = (name, id, None if more is None else json.dumps(more), retries)
            self._db.execute("INSERT OR REPLACE INTO matches VALUES (?, ?, ?, ?)", fields)

    def match_new(self, rows: Iterable[tuple[str, str]]) -> None:
        """Give rows their first tasks, which take their names. Each is a name and `more_json`."""
        with using_scratch_databases():
            self._db.executemany("INSERT OR REPLACE INTO matches VALUES (?1, ?1, ?2, 0)", rows)

    def id_of(self, name: str) -> str:
        """The task that a row is matched with. Any other name stands for itself."""
        found = self._rows("SELECT id FROM matches WHERE name = ?", (name,))
        return next((id for (id,) in found), name)

    def unmatched(self, ids: Iterable[str]) -> list[str]:
        query = "SELECT value FROM json_each(?) WHERE value NOT IN (SELECT id FROM matches)"
        return [id for (id,) in self._rows(query, (json.dumps(list(ids)),))]

    def untouched(self, ids: Iterable[str]) -> list[str]:
        """Those that no row is matched with, or was before."""
        query = "SELECT value FROM json_each(?) WHERE value NOT IN (SELECT id FROM changes)"
        return [id for (id,) in self._rows(query, (json.dumps(self.unmatched(ids)),))]

    def note_change(self, id: str, submission: str | None, *, is_restored: bool = False) -> None:
        """An earlier task that no longer stands for its row, or does so again."""
        with using_scratch_databases():
            fields = (id, submission, is_restored)
            self._db.execute("INSERT OR REPLACE INTO changes VALUES (?, ?, ?)", fields)

    def changes(self, submission: str, *, restored: bool) -> Iterator[str]:
        """Those of one submission, and those that were noted with none."""
        query = (
            "SELECT id FROM changes WHERE coalesce(submission, ?1) = ?1 AND is_restored = ?2 "
            "AND (is_restored OR id NOT IN (SELECT id FROM matches))"
        )
        return (id for (id,) in self._rows(query, (submission, restored)))

    def without_needs(self) -> Iterator[Entry]:
        return self._select("WHERE NOT has_needs AND NOT is_repeat ORDER BY entries.rowid")

    def _select(self, clause: str, *values: object) -> Iterator[Entry]:
        return map(Entry._make, self._rows(f"{_ENTRIES} {clause}", values))

    def _rows(self, query: str, values: tuple[object, ...] = ()) -> Iterator[Any]:
        with using_scratch_databases():
            yield from iter(self._db.execute(query, values).fetchone, None)
