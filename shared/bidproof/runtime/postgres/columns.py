"""How the rows of a `Table` or `Journal` map to the columns that its migrations made."""

from collections.abc import Iterable, Mapping
from dataclasses import is_dataclass
from functools import cache
from itertools import repeat
from operator import attrgetter
from sys import intern
from typing import Any, get_type_hints

from bidproof.runtime.core.codec import reader_of, to_json
from bidproof.runtime.core.tables import Journal, Table

_SQL_NULL = {"null": None}
_EMPTY: dict[type, str | None] = {list: "[]", set: "[]", dict: "{}", type(None): None}


class Columns:
    """A statement takes all its rows as one array, so its text is the same for any number.

    `write` is an INSERT, or for a table an upsert. In both statements `$` stands for the array.
    """

    def __init__(self, store: Table[Any, Any] | Journal[Any], sql_types: Mapping[str, str]) -> None:
        table, key = store.name, store.key if isinstance(store, Table) else None
        row_type: type = store.row_type
        field_types = _field_types(row_type)
        # Interned, or Python would match each keyword of a wide row against every other.
        self._mapped = [intern(name) for name in sql_types if name in field_types or name == key]
        self._json = {name: field_types[name] for name in self._mapped if sql_types[name] == "json"}
        places = {name: place for place, name in enumerate(sql_types)}
        self._unmapped_places = [places[name] for name in sql_types if name not in self._mapped]
        self._json_places = [places[name] for name in self._json]
        # With one more, since attrgetter gives no tuple for a single name.
        self._values_of = attrgetter(*self._mapped, "__class__")

        names = ", ".join(f'"{name}"' for name in self._mapped)
        self.write = f"INSERT INTO {table} ({names}) SELECT {names} FROM unnest($::{table}[])"
        self.delete = f'DELETE FROM {table} WHERE "{key}" = ANY($)'
        if key:
            changes = ", ".join(f'"{n}" = excluded."{n}"' for n in self._mapped if n != key)
            action = f"UPDATE SET {changes}" if changes else "NOTHING"
            self.write += f' ON CONFLICT ("{key}") DO {action}'

    def fields(self, record: Any) -> dict[str, Any]:
        fields = dict(zip(self._mapped, map(record.__getitem__, self._mapped), strict=True))
        for name, field_type in self._json.items():
            if fields[name] is not None:
                fields[name] = reader_of(field_type)(fields[name])
        return fields

    def array(self, rows: Iterable[Any]) -> list[tuple[Any, ...]]:
        """The rows as values of the table's own type. Going by columns keeps the loops in C."""
        columns: list[Any] = list(zip(*map(self._values_of, rows), strict=True))[:-1]
        if not columns:
            return []
        for place in self._unmapped_places:
            columns.insert(place, repeat(None))
        for place in self._json_places:
            columns[place] = _as_json(columns[place])
        return list(zip(*columns, strict=False))


def _as_json(values: tuple[Any, ...]) -> Iterable[str | None]:
    # Most columns of a wide row are empty for a whole batch.
    if not (first := values[0]) and type(first) in _EMPTY and values.count(first) == len(values):
        return (_EMPTY[type(first)],) * len(values)
    texts = list(map(bytes.decode, map(to_json, values)))
    return map(_SQL_NULL.get, texts, texts)


@cache
def _field_types(row_type: Any) -> Mapping[str, Any]:
    if is_dataclass(row_type):
        return get_type_hints(row_type)
    return {name: field.annotation for name, field in row_type.model_fields.items()}
