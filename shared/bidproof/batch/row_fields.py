"""Turns one row of a file into the fields that it gives a task, over the command's options."""

from dataclasses import dataclass, field
from typing import Any

from bidproof.batch.known_answers import KnownAnswers
from bidproof.common.text import shortened
from bidproof.errors import Invalid, TooLarge
from bidproof.protocol.limits import KIB
from bidproof.sheets.task_columns import task_fields

_MAX_TERMS_CHARS = 512 * KIB


@dataclass(frozen=True)
class Drafter:
    terms: dict[str, Any]
    id_column: str | None = None
    known: KnownAnswers = field(default_factory=KnownAnswers)

    def __post_init__(self) -> None:
        if self.id_column is not None and self.id_column == self.known.column:
            raise Invalid("--expected-column cannot be the --id-column: agents see a task's id")

    def draft(self, row: Any, *, from_table: bool) -> dict[str, Any]:
        """With a capability among the terms, the row is an input. Otherwise it is a whole task."""
        row, cell = self.known.take(row, from_table=from_table)
        if "capability" in self.terms:
            fields = {"input": row}
        else:
            fields = self._whole_task(task_fields(row) if from_table else row)
        if self.id_column is not None:
            fields["id"] = _id_in(row, self.id_column)
        if fields.get("expected") is not None:
            if cell not in (None, ""):
                raise Invalid("this row has both `expected` and a cell in --expected-column")
            if from_table and isinstance(fields["expected"], str):
                cell = fields.pop("expected")
        expected = self.known.output(cell, self.terms | fields, from_table=from_table)
        return fields if expected is None else fields | {"expected": expected}

    def _whole_task(self, row: Any) -> dict[str, Any]:
        if not isinstance(row, dict) or "capability" not in row:
            raise Invalid("this row names no capability. Pass --capability if each row is an input")
        # Checking them takes far more memory than they do, since every fault is listed.
        if len(repr([(key, row[key]) for key in row if key != "input"])) > _MAX_TERMS_CHARS:
            raise TooLarge(
                f"the fields besides the input pass the limit of {_MAX_TERMS_CHARS // KIB} KiB"
            )
        fields = dict(row)
        if isinstance(row.get("verify"), dict):
            fields["verify"] = {**self.terms.get("verify", {}), **row["verify"]}
        for key in fields.keys() & {"id", "parent"}:
            fields[key] = _as_id(fields[key])
        if isinstance(fields.get("needs"), list):
            fields["needs"] = [_as_id(need) for need in fields["needs"]]
        return fields


def _id_in(row: Any, column: str) -> str:
    if not isinstance(row, dict) or column not in row:
        names = shortened(", ".join(row), 200) if isinstance(row, dict) else "no columns"
        raise Invalid(f"--id-column names {column!r}, but this row has {names}")
    id = _as_id(row[column])
    if not isinstance(id, str) or not id.strip():
        raise Invalid(
            f"{column!r} is {shortened(repr(id), 40)}, but an id must be text or a whole number"
        )
    return id.strip()


def _as_id(value: Any) -> Any:
    return str(value) if type(value) is int else value
