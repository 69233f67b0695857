"""Writes results: as JSON Lines while they come, or as a table once all columns are known."""

import csv
import json
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from bidproof.errors import Invalid, SetupError
from bidproof.sheets.reading import STDIN
from bidproof.views import TaskView
from bidproof.wording import json_line

Result = dict[str, Any]
Write = Callable[[Result], None]

STDOUT = "-"
_FORMULA = re.compile(r"[\t\r]|[\s\0]*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)*([eE][-+]?\d+)?%?")
_OUTCOME_FIELDS = (
    "output",
    "agent",
    "round",
    "verifiers",
    "basis",
    "confidence",
    "result_hash",
    "answers",
    "cost",
    "error",
)
# Shown only by the rows that have them.
_RARE_FIELDS = ("best_answer", "flagged", "auditing")


def outcome_of(view: TaskView) -> Result:
    """What a file of results says of a task, after its id, status and input."""
    fields = view.model_dump(include={*_OUTCOME_FIELDS, *_RARE_FIELDS})
    shown = (*_OUTCOME_FIELDS, *(name for name in _RARE_FIELDS if fields[name]))
    return {name: fields[name] for name in shown}


def check_destination(out: str, source: str) -> None:
    """Refuse now what would otherwise fail after the work is done. Changes no file."""
    if out == STDOUT:
        return
    path = Path(out)
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise Invalid(f"--out {out}: results are written as .csv, .tsv or JSON Lines")
    with suppress(OSError, ValueError):
        read = os.fstat(sys.stdin.fileno()) if source == STDIN else Path(source).stat()
        if path.is_file() and os.path.samestat(read, path.stat()):
            raise Invalid(f"--out {out} is the file of tasks itself; choose another name")
    try:
        if not path.exists():
            tempfile.TemporaryFile(dir=path.parent).close()
        elif not path.is_fifo():  # closing a pipe would end its reader
            path.open("a").close()
    except OSError as error:
        raise Invalid(f"--out {out} cannot be written: {error.strerror}") from None


def is_table(out: str) -> bool:
    return Path(out).suffix.lower() in (".csv", ".tsv")


@contextmanager
def open_results(out: str, separator: str = ",") -> Iterator[Write]:
    """Give a function that writes one result. The name of `out` chooses the format."""
    suffix = Path(out).suffix.lower()
    try:
        if out == STDOUT:
            yield lambda result: _write_line(sys.stdout.buffer, result)
        elif is_table(out):
            with tempfile.TemporaryFile("w+", encoding="ascii") as held:
                table = _Table(held)
                yield table.add
                table.save(Path(out), "\t" if suffix == ".tsv" else separator)
        else:
            with Path(out).open("wb") as file:
                yield lambda result: _write_line(file, result)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise SetupError(f"cannot write the results: {error.strerror}") from None


def _write_line(file: BinaryIO, result: Result) -> None:
    file.write(f"{json_line(result)}\n".encode())
    file.flush()


class _Table:
    """Holds results on disk, since the last of them may bring a new column."""

    def __init__(self, held: TextIO) -> None:
        self._held = held
        self._keys: dict[str, dict[str, None]] = {"input": {}, "output": {}, "task": {}}

    def add(self, result: Result) -> None:
        outcome = {key: value for key, value in result.items() if key not in ("input", "output")}
        if error := outcome.get("error"):
            outcome["error"] = f"{error['failure_class']}: {error['message']}"
        outcome["verifiers"] = " ".join(outcome.get("verifiers", ()))
        outcome["answers"] = outcome.get("answers") or None
        if best := outcome.get("best_answer"):
            outcome["best_answer"] = best["output"]
        if files := outcome.get("output_files"):
            outcome["output_files"] = "\n".join(
                file.get("path", name) for name, file in files.items()
            )
        parts = {part: _fields(part, result.get(part)) for part in ("input", "output")}
        parts["task"] = outcome
        for part, fields in parts.items():
            self._keys[part].update(dict.fromkeys(fields))
        self._held.write(f"{json.dumps(parts)}\n")

    def save(self, path: Path, separator: str) -> None:
        columns = self._columns()
        self._held.seek(0)
        # Without the byte-order mark, Excel does not read UTF-8.
        with path.open("w", encoding="utf-8-sig", newline="") as file:
            writer = csv.writer(file, delimiter=separator)
            writer.writerow(map(_cell, columns))
            for parts in map(json.loads, self._held):
                writer.writerow(_cell(parts[part].get(key)) for part, key in columns.values())

    def _columns(self) -> dict[str, tuple[str, str]]:
        """Where each column's cells come from. A name that is taken gets its part as a prefix."""
        columns: dict[str, tuple[str, str]] = {}
        # The task's fields are named before the output's, so no agent can supply `status`.
        for part in ("input", "task", "output"):
            for key in self._keys[part]:
                name = key
                while name in columns:
                    name = f"{part}.{name}"
                columns[name] = (part, key)
        order = list(self._keys)
        return dict(sorted(columns.items(), key=lambda column: order.index(column[1][0])))


def _fields(part: str, value: Any) -> dict[str, Any]:
    if value is None:
        return {}
    return value if isinstance(value, dict) else {part: value}


def _cell(value: Any) -> str:
    """Text that a spreadsheet shows and never runs."""
    if value is None:
        return ""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
