"""How the rows of a `Table` or `Journal` map to the columns that its migrations made."""

from collections.abc import Collection, Mapping
from dataclasses import is_dataclass
from operator import attrgetter
from typing import Any, get_type_hints

from pydantic import TypeAdapter

from bidproof.runtime.tables import Journal, Table


class Columns:
    """Each statement takes one array per column, so its text is the same for any number of rows."""

    def __init__(self, store: Table[Any, Any] | Journal[Any], sql_types: Mapping[str, str]) -> None:
        self._store_name = store.name
        self._key = store.key if isinstance(store, Table) else None
        self._types = {
            name: sql_type
            for name, sql_type in sql_types.items()
            if name in _field_types(store.row_type) or name == self._key
        }
        self._json: dict[str, TypeAdapter[Any]] = {
            name: TypeAdapter(_field_types(store.row_type)[name])
            for name, sql_type in self._types.items()
            if sql_type == "json"
        }

    def fields(self, record: Any) -> dict[str, Any]:
        fields = {name: record[name] for name in self._types}
        for name, adapter in self._json.items():
            if fields[name] is not None:
                fields[name] = adapter.validate_json(fields[name])
        return fields

    def write(self, rows: Collection[Any], arguments: list[Any]) -> str:
        """An INSERT, or for a table an upsert. Its arrays are appended to `arguments`."""
        arrays = []
        for name, sql_type in self._types.items():
            values = list(map(attrgetter(name), rows))
            if adapter := self._json.get(name):
                dump = adapter.serializer.to_json
                values = [
                    v if v is None else dump(v, exclude_defaults=True).decode() for v in values
                ]
            arguments.append(values)
            arrays.append(f"${len(arguments)}::{sql_type}[]")
        names = ", ".join(f'"{name}"' for name in self._types)
        insert = (
            f"INSERT INTO {self._store_name} ({names}) SELECT * FROM unnest({', '.join(arrays)})"
        )
        if self._key is None:
            return insert
        changes = ", ".join(f'"{n}" = excluded."{n}"' for n in self._types if n != self._key)
        action = f"UPDATE SET {changes}" if changes else "NOTHING"
        return f'{insert} ON CONFLICT ("{self._key}") DO {action}'

    def delete(self, keys: Collection[Any], arguments: list[Any]) -> str:
        arguments.append(list(keys))
        return f'DELETE FROM {self._store_name} WHERE "{self._key}" = ANY(${len(arguments)})'


def _field_types(row_type: Any) -> dict[str, Any]:
    if is_dataclass(row_type):
        return get_type_hints(row_type)
    return {name: field.annotation for name, field in row_type.model_fields.items()}
