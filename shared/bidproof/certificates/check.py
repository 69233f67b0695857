"""Holds a file of results against its certificate."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from operator import eq
from os import PathLike
from pathlib import Path
from typing import Any, TextIO

from bidproof.certificates.certificate import Certificate, CheckedCertificate, examine
from bidproof.certificates.records import Attempt
from bidproof.common.text import counted, folded, shortened
from bidproof.errors import Invalid
from bidproof.protocol.json_values import canonical
from bidproof.sheets.formats import open_rows
from bidproof.sheets.json_rows import parse_json
from bidproof.sheets.result_columns import MAX_OUTPUT_COLUMNS, Column, Parts, ResultColumns
from bidproof.sheets.results import as_cell
from bidproof.sheets.rows import BadLine, Contents, Hints, Row

# What a table says of each task. No certificate covers these.
_TASK_COLUMNS = frozenset(
    """id task status expected agent round verifiers basis confidence result_hash answers cost
    error unverified contested best_answer flagged auditing pruned""".split()  # noqa: SIM905
)
_MAX_CELL_CHARS = 2**31 - 1


def check_certificate(
    certificate: Certificate | Mapping[str, Any] | Path | str | bytes, key: str, results: str | Path
) -> CheckedCertificate:
    """Repeat a certificate's draw and arithmetic, and compare its rows with the file `results`.

    The certificate is given as its file, its text or its parsed JSON.
    It needs no server. `key` is what `bidproof key` prints: get it from a source that you trust.
    A bad certificate raises nothing: the result is false, and lists the `failures`. Raises
    `Invalid` if `key` is malformed or the file cannot be read.
    """
    if not isinstance(results, str | PathLike):
        raise Invalid(f"results must be the path of a file, not a {type(results).__name__}")
    checked = examine(_content(certificate), key)
    if checked.ok and checked.certificate:
        known = _known(checked.certificate)
        parts = [
            {"input": row.input, "output": row.output, "is_known": row.id in known}
            for row in checked.certificate.rows
        ]
        checked.failures += differences(parts, Path(results))
    if not checked.ok:
        checked.claim = None
    return checked


def differences(certified: Sequence[Parts], results: Path) -> list[str]:
    """Each row has an `input`, an `output` and `is_known`.

    The file may be sorted, and may have more columns.
    """
    try:
        with _open(results, certified) as contents:
            if contents.columns:
                return list(_of_table(certified, contents))
            return list(_of_rows(Counter(map(_whole, certified)), contents.rows, _whole))
    except Invalid as error:
        raise Invalid(f"{results}: {error}") from None


def _content(
    given: Certificate | Mapping[str, Any] | Path | str | bytes,
) -> Certificate | str | bytes:
    if isinstance(given, Mapping):
        return canonical(dict(given), "the certificate")
    if isinstance(given, Path) or (isinstance(given, str) and given.lower().endswith(".json")):
        try:
            return Path(given).read_bytes()
        except OSError as error:
            raise Invalid(f"{given} cannot be read: {error.strerror}") from None
    return given


def _known(certificate: Certificate) -> set[str]:
    """The rows whose answers the user may have given with the file."""
    attempts = (Attempt.from_json(each.entry) for each in certificate.attempts)
    last = [attempt for attempt in attempts if not attempt.goal.only_measures][-1]
    reviewed = {review.id for review in certificate.reviews}
    return {row.id for row in certificate.frozen[last.frozen :]} - reviewed


def _of_rows(
    left: Counter[Any], rows: Iterator[Row], read: Callable[[Any], Any], names: Sequence[str] = ()
) -> Iterator[str]:
    """`read` gives the cells under `names`, if there are any."""
    strangers: list[int] = []
    first: Any = None
    for line, row in rows:
        if left[found := read(row)] > 0:
            left[found] -= 1
        else:
            first = first if strangers else found
            strangers.append(line)
    if strangers:
        yield (
            f"the certificate does not cover {counted(len(strangers), 'row')} of the results, "
            f"first at line {strangers[0]}{_difference(names, first, +left)}"
        )
    elif left.total():
        yield f"the results lack {counted(left.total(), 'certified row')}"


def _difference(names: Sequence[str], found: Any, missing: Collection[Any]) -> str:
    """From the certified row that is most like it."""
    if not (names and missing):
        return ""
    nearest = max(missing, key=lambda due: sum(map(eq, due, found)))
    name, due, cell = next(c for c in zip(names, nearest, found, strict=True) if c[1] != c[2])
    return f", where {name!r} is {shortened(cell, 60)!r} and not {shortened(due, 60)!r}"


def _of_table(certified: Sequence[Parts], contents: Contents) -> Iterator[str]:
    present = {as_cell(name): name for name in contents.columns}
    if len(present) < len(contents.columns):
        yield "two columns of the results have the same name"
        return
    columns, namesakes = _columns(certified, present)
    if missing := [name for name in columns if name not in present]:
        yield f"the results have no column {missing[0]!r}"
        return
    spellings = {
        name: as_cell
        if all(isinstance(c.cell(row), str | None) for row in certified)
        else _by_value
        for name, c in columns.items()
    }

    def due(row: Parts) -> tuple[str, ...]:
        return tuple(spell(columns[name].cell(row)) for name, spell in spellings.items())

    def found(row: dict[str, Any]) -> tuple[str, ...]:
        return tuple(spell(row[present[name]]) for name, spell in spellings.items())

    # A column with an output's own name will be read as that output. So it may say something else
    # only where it holds a known answer, which can be spelled in other ways.
    known = {due(row) for row in certified if row["is_known"]}
    contradictions: list[str] = []

    def watched() -> Iterator[Row]:
        for line, row in contents.rows:
            for namesake, name in namesakes.items():
                said, answer = (_loosely(row[present[each]]) for each in (namesake, name))
                if said not in ("", answer) and found(row) not in known and not contradictions:
                    contradictions.append(
                        f"the column {namesake!r} is not certified, and contradicts {name!r} "
                        f"at line {line}"
                    )
            yield Row(line, row)

    yield from _of_rows(Counter(map(due, certified)), watched(), found, list(spellings))
    yield from contradictions


def _columns(
    certified: Sequence[Parts], present: Collection[str]
) -> tuple[dict[str, Column], dict[str, str]]:
    """The certified columns by name. And, by each other column that has an output's own name, the
    name that the output has instead."""
    keys = dict.fromkeys(key for row in certified for key in _filled(row["input"]))
    columns = {as_cell(key): Column("input", key) for key in keys}
    if "input" in present and len(keys) > MAX_OUTPUT_COLUMNS and not set(columns) <= set(present):
        columns = {name: column for name, column in columns.items() if name in present}
        columns["input.input" if "input.input" in present else "input"] = Column("input", None)
    layout = ResultColumns()
    for row in certified:
        layout.add({"output": row["output"]})
    outputs, namesakes = layout.by_name(), {}
    for name, column in outputs.items():
        passed = []
        # It has a prefix where its name is taken, perhaps by a column that the agents never saw.
        while as_cell(name) in columns or (
            (longer := f"output.{name}") in present
            and longer not in columns
            and (longer not in outputs or f"output.{longer}" in present)
        ):
            passed.append(as_cell(name))
            name = f"output.{name}"
        for other in passed:
            is_the_tasks = other.removeprefix("task.") in _TASK_COLUMNS
            if other in present and other not in columns and not is_the_tasks:
                namesakes[other] = name
        columns[as_cell(name)] = column
    return columns, namesakes


def _filled(input: Any) -> dict[str, Any]:
    fields = input if isinstance(input, dict) else {"input": input}
    # A task that is reused may lack an input's empty column, or have one that is gone.
    return {key: value for key, value in fields.items() if value not in (None, "")}


def _whole(row: Any) -> bytes | None:
    try:
        return canonical([_filled(row["input"]), row["output"]])
    except (LookupError, TypeError, Invalid):
        return None


def _by_value(value: Any) -> str:
    """Parquet may give 1 back as 1.0, and an object's keys may come in any order."""
    text = as_cell(value)
    try:
        return canonical(parse_json(text)).decode()
    except Invalid:
        return text


def _loosely(value: Any) -> str:
    return folded(_by_value(value))


@contextmanager
def _open(path: Path, certified: Sequence[Parts]) -> Iterator[Contents]:
    """The reader of tasks guesses at titles and quotes. A table of results needs no guess."""
    if path.suffix.lower() not in (".csv", ".tsv"):
        with open_rows(str(path), Hints()) as contents:
            yield contents
        return
    csv.field_size_limit(_MAX_CELL_CHARS)
    try:
        with path.open(encoding="utf-8-sig", newline="") as text:
            yield _read_table(
                text, {as_cell(k) for row in certified for k in _filled(row["input"])}
            )
    except OSError as error:
        raise Invalid(f"cannot be read: {error.strerror}") from None
    except UnicodeError:
        raise Invalid("this is not UTF-8 text; save it as CSV in UTF-8") from None
    except csv.Error as error:
        raise Invalid(f"this is not valid CSV: {error}") from None


def _read_table(text: TextIO, inputs: set[str]) -> Contents:
    def names_found(separator: str) -> int:
        text.seek(0)
        return len((inputs | _TASK_COLUMNS) & {*next(csv.reader(text, delimiter=separator), ())})

    # --separator may have named any other.
    own = "".join(set(re.findall(r'([^"\r])verifiers', text.readline())))
    separator = max(f",;\t|{own}", key=names_found)
    text.seek(0)
    reader = csv.reader(text, delimiter=separator, strict=True)
    if not (header := next(reader, None)):
        raise Invalid("its first line has no column names")

    def rows() -> Iterator[Row]:
        line = reader.line_num + 1
        for cells in reader:
            if len(cells) == len(header):
                yield Row(line, dict(zip(header, cells, strict=True)))
            elif cells:
                has = counted(len(cells), "cell")
                raise BadLine(line, f"this row has {has}, but the header has {len(header)}")
            line = reader.line_num + 1

    return Contents(rows(), columns=header)
