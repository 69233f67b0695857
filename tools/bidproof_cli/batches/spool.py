"""Keeps the rows of a batch in a temporary database, so that memory does not grow with the file."""

import json
import sqlite3
from collections.abc import Iterator
from typing import Any, NamedTuple

_SCHEMA = """
    PRAGMA journal_mode = OFF;
    CREATE TABLE entries (line, id, given_id, fingerprint, has_needs, is_repeat, fields);
    CREATE INDEX by_given_id ON entries (given_id) WHERE given_id IS NOT NULL;
    CREATE TABLE contents (fingerprint PRIMARY KEY, occurrences) WITHOUT ROWID;
"""
_ENTRIES = "SELECT line, id, given_id, fingerprint, fields FROM entries"


class Entry(NamedTuple):
    """One row. `fields` and `fingerprint` are as the user wrote them, before any renaming."""

    line: int
    id: str
    given_id: str | None
    fingerprint: str
    fields_json: str

    @property
    def fields(self) -> dict[str, Any]:
        fields: dict[str, Any] = json.loads(self.fields_json)
        return fields


class Spool:
    def __init__(self) -> None:
        # With no name, the file is unlinked at once, so even a kill leaves nothing behind.
        self._db = sqlite3.connect("", check_same_thread=False)
        self._db.executescript(_SCHEMA)

    def close(self) -> None:
        self._db.close()

    def add(self, entry: Entry, *, has_needs: bool, is_repeat: bool) -> int:
        """Keep an entry, and return its position."""
        *head, fields = entry
        added = self._db.execute(
            "INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?)",
            (*head, has_needs, is_repeat, fields),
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

    def at(self, position: int) -> Entry:
        return next(self._select("WHERE rowid = ?", position))

    def named(self, given_id: str) -> Entry | None:
        return next(self._select("WHERE given_id = ? ORDER BY rowid LIMIT 1", given_id), None)

    def in_order(self) -> Iterator[Entry]:
        return self._select("ORDER BY rowid")

    def ids(self) -> Iterator[str]:
        return (id for (id,) in self._db.execute("SELECT id FROM entries ORDER BY rowid"))

    def with_given_ids(self) -> Iterator[Entry]:
        return self._select("WHERE given_id IS NOT NULL AND NOT is_repeat")

    def without_needs(self) -> Iterator[Entry]:
        return self._select("WHERE NOT has_needs AND NOT is_repeat ORDER BY rowid")

    def _select(self, clause: str, *values: object) -> Iterator[Entry]:
        return map(Entry._make, self._db.execute(f"{_ENTRIES} {clause}", values))
