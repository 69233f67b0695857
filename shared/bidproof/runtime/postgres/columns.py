"""How the rows of a `Table` or `Journal` map to the columns that its migrations made."""

from collections.abc import Iterable, Mapping
from dataclasses import is_dataclass
from functools import cache
from operator import attrgetter
from typing import Any, get_type_hints

from pydantic import TypeAdapter

from bidproof.runtime.core.tables import Journal, Table

# Most JSON values are empty, and these are quicker than a serializer.
_EMPTY: dict[type, str] = {list: "[]", set: "[]", dict: "{}"}


class Columns:
    """A statement takes all its rows as one array, so its text is the same for any number.

    `write` is an INSERT, or for a table an upsert. In both statements `$` stands for the array.
    """

    def __init__(self, store: Table[Any, Any] | Journal[Any], sql_types: Mapping[str, str]) -> None:
        table, key = store.name, store.key if isinstance(store, Table) else None
        row_type: type = store.row_type
        field_types = _field_types(row_type)
        self._mapped = [name for name in sql_types if name in field_types or name == key]
        self._json = {
            name: _adapter(field_types[name]) for name in self._mapped if sql_types[name] == "json"
        }
        places = {name: place for place, name in enumerate(sql_types)}
        self._unmapped_places = [places[name] for name in sql_types if name not in self._mapped]
        self._json_places = [(places[name], each.serializer) for name, each in self._json.items()]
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
        fields = {name: record[name] for name in self._mapped}
        for name, adapter in self._json.items():
            if fields[name] is not None:
                fields[name] = adapter.validator.validate_json(fields[name])
        return fields

    def array(self, rows: Iterable[Any]) -> list[tuple[Any, ...]]:
        """The rows as values of the table's own type."""
        array = []
        for *values, _ in map(self._values_of, rows):
            for place in self._unmapped_places:
                values.insert(place, None)
            for place, serializer in self._json_places:
                if (value := values[place]) is None:
                    continue
                if not value and type(value) in _EMPTY:
                    values[place] = _EMPTY[type(value)]
                else:
                    values[place] = serializer.to_json(value, exclude_defaults=True).decode()
            array.append(tuple(values))
        return array


@cache
def _adapter(field_type: Any) -> TypeAdapter[Any]:
    return TypeAdapter(field_type)


@cache
def _field_types(row_type: Any) -> Mapping[str, Any]:
    if is_dataclass(row_type):
        return get_type_hints(row_type)
    return {name: field.annotation for name, field in row_type.model_fields.items()}
