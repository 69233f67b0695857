"""How the rows of a `Table` or `Journal` map to the columns that its migrations made."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import is_dataclass
from itertools import repeat
from operator import attrgetter
from typing import Any, get_type_hints

from pydantic import TypeAdapter

from bidproof.runtime.tables import Journal, Table

# Most JSON columns are empty, and these are quicker than a serializer.
_EMPTY: dict[type, str] = {list: "[]", set: "[]", dict: "{}"}


class Columns:
    """A statement takes all its rows as one array, so its text is the same for any number."""

    def __init__(self, store: Table[Any, Any] | Journal[Any], sql_types: Mapping[str, str]) -> None:
        self._store_name = store.name
        self._key = store.key if isinstance(store, Table) else None
        field_types = _field_types(store.row_type)
        self._all = list(sql_types)
        self._mapped = [name for name in sql_types if name in field_types or name == self._key]
        self._json: dict[str, TypeAdapter[Any]] = {
            name: TypeAdapter(field_types[name])
            for name in self._mapped
            if sql_types[name] == "json"
        }

    def fields(self, record: Any) -> dict[str, Any]:
        fields = {name: record[name] for name in self._mapped}
        for name, adapter in self._json.items():
            if fields[name] is not None:
                fields[name] = adapter.validate_json(fields[name])
        return fields

    def write(self, rows: Collection[Any], arguments: list[Any]) -> str:
        """An INSERT, or for a table an upsert. Its array is appended to `arguments`."""
        arguments.append(list(zip(*(self._values(name, rows) for name in self._all), strict=True)))
        table, names = self._store_name, ", ".join(f'"{name}"' for name in self._mapped)
        insert = (
            f"INSERT INTO {table} ({names}) "
            f"SELECT {names} FROM unnest(${len(arguments)}::{table}[])"
        )
        if self._key is None:
            return insert
        changes = ", ".join(f'"{n}" = excluded."{n}"' for n in self._mapped if n != self._key)
        action = f"UPDATE SET {changes}" if changes else "NOTHING"
        return f'{insert} ON CONFLICT ("{self._key}") DO {action}'

    def delete(self, keys: Collection[Any], arguments: list[Any]) -> str:
        arguments.append(list(keys))
        return f'DELETE FROM {self._store_name} WHERE "{self._key}" = ANY(${len(arguments)})'

    def _values(self, name: str, rows: Collection[Any]) -> Iterable[Any]:
        if name not in self._mapped:
            return repeat(None, len(rows))
        values = map(attrgetter(name), rows)
        if name not in self._json:
            return values
        dump = self._json[name].serializer.to_json
        return [
            None
            if value is None
            else _EMPTY[type(value)]
            if not value and type(value) in _EMPTY
            else dump(value, exclude_defaults=True).decode()
            for value in values
        ]


def _field_types(row_type: Any) -> dict[str, Any]:
    if is_dataclass(row_type):
        return get_type_hints(row_type)
    return {name: field.annotation for name, field in row_type.model_fields.items()}
