"""Rows in memory that remember what changed, so that rules need no I/O and writes come in sets."""

from dataclasses import dataclass
from operator import attrgetter
from typing import Generic, TypeVar

K = TypeVar("K")
R = TypeVar("R")


class Table(dict[K, R]):
    """Mirrors the SQL table `name`. A field with no column there lives in memory only.

    A resident table is read whole at start. Of any other, the service reads what it needs.
    """

    def __init__(self, name: str, row_type: type[R], key: str, *, resident: bool = True) -> None:
        self.name = name
        self.row_type = row_type
        self.key = key
        self.resident = resident
        self.written: dict[K, R] = {}
        self.dropped: set[K] = set()
        self._key_of = attrgetter(key)

    def remember(self, row: R) -> R:
        """Take in a row that was read from the database."""
        return self.setdefault(self._key_of(row), row)

    def put(self, row: R) -> R:
        """Add a row, or note that it has changed."""
        key = self._key_of(row)
        self[key] = self.written[key] = row
        if self.dropped:
            self.dropped.discard(key)
        return row

    def drop(self, key: K) -> R | None:
        """Delete a row that is in memory, if there is one."""
        if key in self:
            self.erase(key)
        return self.pop(key, None)

    def erase(self, key: K) -> None:
        """Delete a row from the database, whether or not it was read."""
        self.written.pop(key, None)
        self.dropped.add(key)


@dataclass
class Journal(Generic[R]):
    """Rows to append to the SQL table `name`. Rules never read them back."""

    name: str
    row_type: type[R]

    def __post_init__(self) -> None:
        self.added: list[R] = []

    def add(self, row: R) -> R:
        self.added.append(row)
        return row
