"""Reads a row of a table as a whole task: each column is a field, as in `verify.method`."""

import re
from contextlib import suppress
from typing import Any

from bidproof.errors import Invalid
from bidproof.protocol.limits import MAX_NESTING
from bidproof.protocol.tasks import Task
from bidproof.sheets.json_rows import parse_json

_JSON_FIELDS = ("input", "verify", "needs", "files", "output_schema")
_NUMBER_FIELDS = ("min_score", "max_price", "priority", "timeout", "max_rounds")


def task_fields(cells: dict[str, str]) -> dict[str, Any]:
    """An empty cell leaves its field at the default, except within the input."""
    fields: dict[str, Any] = {}
    for column, cell in cells.items():
        field, *inner = column.split(".", MAX_NESTING)
        field = field.lower()
        if field not in Task.model_fields:
            raise Invalid(
                f"the column {column!r} is not a field of a task. Pass --capability if each row "
                f"is an input, or name the column 'input.{column}'"
            )
        if field == "input" and inner:
            _put(fields, [field, ".".join(inner)], cell, column)
        elif field == "files" and inner:
            if cell.strip():
                _put(fields, [field, ".".join(inner)], cell.strip(), column)
        elif cell.strip():
            try:
                value = _setting(cell.strip()) if inner else _field(field, cell)
            except Invalid as error:
                raise Invalid(f"{column}: {error}") from None
            _put(fields, [field, *inner], value, column)
    return fields


def _field(field: str, cell: str) -> Any:
    text = cell.strip()
    if field in _JSON_FIELDS and text.startswith(("{", "[")):
        return parse_json(text)
    if field == "needs":
        return [id.strip() for id in re.split("[,;\n]", text) if id.strip()]
    if field in _NUMBER_FIELDS:
        return _setting(text)
    return cell if field == "input" else text


def _setting(text: str) -> Any:
    """A number, truth value or list if it is one. Otherwise text, which the task may refuse."""
    with suppress(Invalid):
        return parse_json(text.lower() if text.lower() in ("true", "false") else text)
    return text


def _put(fields: dict[str, Any], path: list[str], value: Any, column: str) -> None:
    *outer, key = path
    for step in outer:
        fields = fields.setdefault(step, {})
        if not isinstance(fields, dict):
            break
    if not isinstance(fields, dict) or key in fields:
        raise Invalid(f"the column {column!r} sets what another column has set")
    fields[key] = value
