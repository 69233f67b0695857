"""Writes results: as JSON Lines, or as a table once all columns are known."""

import codecs
import csv
import json
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import IO, Any

from pydantic_core import from_json, to_json

from bidproof.common.disk import names_a_descriptor, replacing, why_unwritten
from bidproof.common.text import json_line
from bidproof.errors import Invalid, SetupError
from bidproof.protocol.limits import MIB
from bidproof.protocol.views import TaskView
from bidproof.sheets.formats import STDIN
from bidproof.sheets.result_columns import ResultColumns, cells_of
from bidproof.sheets.scratch import scratch_file, writing_scratch_files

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
_RARE_FIELDS = (
    "unverified",
    "contested",
    "best_answer",
    "flagged",
    "auditing",
    "pruned",
    "children_by_basis",
)
# The others are plain JSON values already.
_MODEL_FIELDS = ("answers", "error", "best_answer")
# So that these keep their types in Parquet, even where no row has a value.
_NUMBER_KINDS: dict[str | None, list[str]] = {
    "round": ["int"],
    "cost": ["int"],
    "confidence": ["float"],
}
_ROW_GROUP_BYTES = 4 * MIB


def outcome_of(view: TaskView) -> Result:
    """What a file of results says of a task, after its id, status and input."""
    fields = vars(view)
    outcome = {name: fields[name] for name in _OUTCOME_FIELDS}
    outcome |= {name: fields[name] for name in _RARE_FIELDS if fields[name]}
    if models := {name for name in _MODEL_FIELDS if fields[name]}:
        outcome |= view.model_dump(include=models)
    if view.status == "blocked" and view.waiting:
        outcome["waiting"] = view.waiting
    return outcome


def check_destination(out: str, source: str, option: str = "--out") -> None:
    """Refuse now what would otherwise fail after the work is done. Changes no file."""
    if out == STDOUT:
        return
    path = Path(out)
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise Invalid(f"{option} {out}: results are written as .csv, .tsv, .parquet or JSON Lines")
    if _is_parquet(out):
        import_module("bidproof.sheets.parquet")  # which says so if pyarrow is absent
    with suppress(OSError, ValueError):
        read = os.fstat(sys.stdin.fileno()) if source == STDIN else Path(source).stat()
        if path.is_file() and os.path.samestat(read, path.stat()):
            raise Invalid(f"{option} {out} is the file of tasks itself; choose another name")
    try:
        if path.exists() and not path.is_fifo():  # closing a pipe would end its reader
            path.open("a").close()
    except OSError as error:
        raise Invalid(f"{option} {out} cannot be written: {error.strerror}") from None
    if not is_stream(out):
        _check_folder(out, option)


def _check_folder(out: str, option: str) -> None:
    target = Path(os.path.realpath(out))
    if target.is_symlink():
        raise Invalid(f"{option} {out} cannot be written: its links form a loop")
    try:
        tempfile.TemporaryFile(dir=target.parent).close()
    except OSError as error:
        raise Invalid(
            f"{option} {out} cannot be written, since no file can be made in {target.parent}: "
            f"{why_unwritten(target, error)}"
        ) from None


def is_table(out: str) -> bool:
    return Path(out).suffix.lower() in (".csv", ".tsv") or _is_parquet(out)


def _is_parquet(out: str) -> bool:
    return Path(out).suffix.lower() in (".parquet", ".pq")


@contextmanager
def open_results(out: str, separator: str = ",", columns: Sequence[str] = ()) -> Iterator[Write]:
    """Give a function that writes one result. The name of `out` chooses the format.

    A table starts with the input's `columns`, if they are given, and otherwise learns their order.
    A file is replaced only when the block has ended well. Until then its results wait in TMPDIR.
    """
    if is_stream(out) and not is_table(out):
        with _destination(out) as stream:
            yield lambda result: _write_now(stream, _line(result))
        return
    table = _Table("\t" if Path(out).suffix.lower() == ".tsv" else separator, columns)
    save_table = table.save_parquet if _is_parquet(out) else table.save_delimited
    encode, save = (table.add, save_table) if is_table(out) else (_line, shutil.copyfileobj)
    with scratch_file() as held:

        def hold(result: Result) -> None:
            try:
                held.write(encode(result))
            except OSError:
                with writing_scratch_files():  # too dear to enter for each row
                    raise

        yield hold
        with writing_scratch_files():
            held.seek(0)
        with _destination(out) as file:
            save(held, file)


def is_stream(out: str) -> bool:
    """Whether it takes what is written as it comes, and has no earlier content to lose."""
    path = Path(out)
    return out == STDOUT or (path.exists() and (not path.is_file() or names_a_descriptor(path)))


@contextmanager
def _destination(out: str) -> Iterator[IO[bytes]]:
    path, streams = Path(out), is_stream(out)
    try:
        if out == STDOUT:
            yield sys.stdout.buffer
        else:
            with path.open("ab") if streams else replacing(path) as file:
                yield file
    except BrokenPipeError:
        raise
    except OSError as error:
        name, path = ("standard output", Path("/dev/stdout")) if out == STDOUT else (out, path)
        kept = "" if streams or not path.exists() else ". The earlier file is unchanged"
        raise SetupError(
            f"cannot write the results to {name}: {why_unwritten(path, error)}{kept}"
        ) from None


def _line(result: Result) -> bytes:
    return f"{json_line(result)}\n".encode()


def _write_now(file: IO[bytes], line: bytes) -> None:
    file.write(line)
    file.flush()


class _Table:
    """Is written last, since the last result may bring a new column."""

    def __init__(self, separator: str, input_columns: Sequence[str]) -> None:
        self._separator = separator
        self._columns = ResultColumns(input_columns)

    def add(self, result: Result) -> bytes:
        """Note its columns, and return the line to hold until it is saved."""
        return to_json(self._columns.add(result)) + b"\n"

    def save_delimited(self, held: IO[bytes], file: IO[bytes]) -> None:
        columns = self._columns.by_name()
        # Without the byte-order mark, Excel does not read UTF-8.
        writer = csv.writer(codecs.getwriter("utf-8-sig")(file), delimiter=self._separator)
        writer.writerow(map(as_cell, columns))
        for parts in map(from_json, held):
            writer.writerow(map(as_cell, cells_of(parts, columns.values())))

    def save_parquet(self, held: IO[bytes], file: IO[bytes]) -> None:
        from bidproof.sheets.parquet import kinds_in, write_parquet

        columns = self._columns.by_name()

        def groups() -> Iterator[list[list[Any]]]:
            held.seek(0)
            while lines := held.readlines(_ROW_GROUP_BYTES):
                rows = map(from_json, lines)
                yield [cells_of(parts, columns.values()) for parts in rows]

        kinds = {
            name: set(_NUMBER_KINDS.get(key, ()) if part == "task" else ())
            for name, (part, key) in columns.items()
        }
        for rows in groups():
            for found, cells in zip(kinds.values(), zip(*rows, strict=True), strict=True):
                found.update(*map(kinds_in, cells))
        write_parquet(file, kinds, groups())


def as_cell(value: Any) -> str:
    """Text that a spreadsheet shows and never runs."""
    if value is None:
        return ""
    if type(value) is int:
        return str(value)
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def cell_text(cell: str) -> str:
    """The text of a cell that was written here, without the mark that keeps it from being run."""
    return cell[1:] if as_cell(cell[1:]) == cell else cell
