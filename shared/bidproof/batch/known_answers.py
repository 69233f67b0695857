"""Reads the known answers of a file, as the outputs that they stand for."""

from contextlib import suppress
from typing import Any

from bidproof.common.text import counted, shortened
from bidproof.errors import Invalid
from bidproof.protocol.pointers import EVERY_ITEM, keys_of
from bidproof.protocol.tasks import Verify
from bidproof.sheets.json_rows import parse_json

READINGS = ("text", "json")
_SCHEMA_KINDS = {
    "string": "text",
    "integer": "a number",
    "number": "a number",
    "boolean": "true or false",
    "object": "an object",
    "array": "a list",
}
_KINDS = {
    str: "text",
    int: "a number",
    float: "a number",
    bool: "true or false",
    dict: "an object",
    list: "a list",
}


class KnownAnswers:
    """A misread answer would count against honest agents, so a doubtful cell is refused."""

    def __init__(self, column: str | None = None, reading: str | None = None) -> None:
        self.column = column
        self.count = 0
        self._reading = reading
        self._has_column = False
        # By capability and compared part: the kind of the first cell that was guessed, and it.
        self._guessed: dict[tuple[str, str], tuple[str, str]] = {}

    def take(self, row: Any, *, from_table: bool) -> tuple[Any, Any]:
        """The row without the column, and its cell. A row of JSON may leave the key out."""
        if self.column is None:
            return row, None
        if isinstance(row, dict) and self.column in row:
            self._has_column = True
            return {key: row[key] for key in row if key != self.column}, row[self.column]
        if from_table:
            names = shortened(", ".join(row), 200)
            raise Invalid(f"--expected-column names {self.column!r}, but this row has {names}")
        return row, None

    def output(self, cell: Any, terms: dict[str, Any], *, from_table: bool) -> Any:
        """What a cell gives a task on these terms as `expected`: None if it is blank."""
        if cell is None or (isinstance(cell, str) and not cell.strip()):
            return None
        compare = Verify.from_python(terms.get("verify", {})).compare
        pointer = compare.only[0] if len(compare.only) == 1 else ""
        pointer = "" if EVERY_ITEM in keys_of(pointer) else pointer
        wanted = _kind_in_schema(terms.get("output_schema"), pointer)
        value = cell
        if from_table or (self._reading and isinstance(cell, str)):
            value = self._read(cell.strip(), wanted, (str(terms["capability"]), pointer))
        self.count += 1
        if pointer and isinstance(value, dict):
            with suppress(Invalid):
                compare.compared_part(value)
                return value  # the whole output, which holds the part
        in_parts = not pointer and compare.leaves_parts_out
        if in_parts and not isinstance(value, dict | list):
            wanted = "an object"
        if wanted and wanted != (kind := _KINDS.get(type(value), "null")):
            raise Invalid(
                f"the known answer {shortened(repr(cell), 40)} is {kind}, but "
                f"{pointer or 'the output'} is {wanted}. Write it as JSON, or name the one part "
                'that it gives, as in --verify \'{"compare": {"only": ["/label"]}}\''
            )
        for key in reversed(keys_of(pointer)):
            value = {key: value}
        return value

    def remarks(self) -> list[str]:
        """What to tell the user once the whole file is read."""
        if self.column is None:
            return []
        if not self._has_column:
            raise Invalid(f"--expected-column names {self.column!r}, but no row has it")
        lines = [f"{counted(self.count, 'known answer')} in {self.column!r}, hidden from agents"]
        for (_, pointer), (kind, cell) in self._guessed.items():
            lines.append(
                f"{shortened(cell, 40)!r} is read as {kind}, which {pointer or 'the whole output'} "
                "must match; --expected-as changes the reading"
            )
        return lines

    def _read(self, cell: str, wanted: str | None, group: tuple[str, str]) -> Any:
        if self._reading == "text" or (wanted == "text" and not self._reading):
            return cell
        try:
            value = parse_json(cell.lower() if cell.lower() in ("true", "false") else cell)
        except Invalid as error:
            if self._reading or cell.startswith(("{", "[")):
                raise Invalid(
                    f"the known answer is {error}. Pass --expected-as text if it is text"
                ) from None
            value = cell
        if value is None:
            raise Invalid("a known answer cannot be null. Empty it, or pass --expected-as text")
        if not (self._reading or wanted):
            self._check_alike(cell, _KINDS[type(value)], group)
        return value

    def _check_alike(self, cell: str, kind: str, group: tuple[str, str]) -> None:
        first_kind, first = self._guessed.setdefault(group, (kind, cell))
        if kind != first_kind:
            raise Invalid(
                f"the known answer {shortened(cell, 40)!r} looks like {kind}, but "
                f"{shortened(first, 40)!r} above like {first_kind}. Pass --expected-as text if "
                'agents return text, or --expected-as json and write text in "quotes"'
            )


def _kind_in_schema(schema: Any, pointer: str) -> str | None:
    """The kind of value that a schema plainly demands at a pointer, if it does."""
    with suppress(LookupError, TypeError):
        for key in keys_of(pointer):
            schema = schema["properties"][key]
        if "type" in schema:
            return _SCHEMA_KINDS[schema["type"]]
        kinds = {_KINDS[type(choice)] for choice in schema["enum"]}
        return kinds.pop() if len(kinds) == 1 else None
    return None
