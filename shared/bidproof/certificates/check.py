"""Holds a file of results against its certificate."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from bidproof.certificates.certificate import Certificate, CheckedCertificate, Delivered, examine
from bidproof.common.text import counted
from bidproof.errors import Invalid
from bidproof.protocol.json_values import canonical
from bidproof.sheets.formats import open_rows
from bidproof.sheets.json_rows import parse_json
from bidproof.sheets.result_columns import Column
from bidproof.sheets.results import as_cell
from bidproof.sheets.rows import Contents, Hints


def check_certificate(
    certificate: Certificate | str | bytes, key: str, results: str | Path
) -> CheckedCertificate:
    """Repeat a certificate's draw and arithmetic, and compare its rows with the file `results`.

    It needs no server. `key` is what `bidproof key` prints: get it from a source that you trust.
    A bad certificate raises nothing: the result is false, and lists the `failures`. Raises
    `Invalid` if `key` is malformed or the file cannot be read.
    """
    checked = examine(certificate, key)
    if checked.ok and checked.certificate:
        try:
            with open_rows(str(results), Hints()) as contents:
                checked.failures += _differences(checked.certificate.rows, contents)
        except Invalid as error:
            raise Invalid(f"{results}: {error}") from None
    if not checked.ok:
        checked.claim = None
    return checked


def _differences(rows: Sequence[Delivered], contents: Contents) -> Iterator[str]:
    """The file may be sorted, and may have more columns."""
    parts = [{"input": row.input, "output": row.output} for row in rows]
    columns = _columns(parts, contents.columns)
    if missing := [name for name in columns if name not in contents.columns]:
        yield f"the results have no column {missing[0]!r}"
        return

    def certified(row: dict[str, Any]) -> Any:
        return _cells([each.cell(row) for each in columns.values()]) if columns else _whole(row)

    left = Counter(map(certified, parts))
    strangers = []
    for line, row in contents.rows:
        found = _cells([row.get(name) for name in columns]) if columns else _whole(row)
        if left[found] > 0:
            left[found] -= 1
        else:
            strangers.append(line)
    if strangers:
        yield (
            f"the certificate does not cover {counted(len(strangers), 'row')} of the results, "
            f"first at line {strangers[0]}"
        )
    elif left.total():
        yield f"the results lack {counted(left.total(), 'certified row')}"


def _columns(parts: Sequence[dict[str, Any]], present: Sequence[str]) -> dict[str, Column]:
    """By their names in a table of results. Empty for JSON."""
    columns: dict[str, Column] = {}
    for part in ("input", "output") if present else ():
        keys = dict.fromkeys(key for row in parts for key in _filled(part, row[part]))
        is_whole = part in present and part not in keys and not keys.keys() <= set(present)
        for key in [None] if is_whole else keys:
            name = as_cell(key or part)
            # An output's column has a prefix where its name is taken.
            while part == "output" and (f"output.{name}" in present or name in columns):
                name = f"output.{name}"
            columns[name] = Column(part, key)
    return columns


def _filled(part: str, value: Any) -> dict[str, Any]:
    fields = value if isinstance(value, dict) else {part: value}
    # A task that is reused may lack an input's empty column, or have one that is gone.
    return {k: v for k, v in fields.items() if part == "output" or v not in (None, "")}


def _whole(row: Any) -> bytes:
    fields = row if isinstance(row, dict) else {}
    return canonical([_filled("input", fields.get("input")), fields.get("output")])


def _cells(values: Sequence[Any]) -> tuple[str | bytes, ...]:
    return tuple(map(_cell, values))


def _cell(value: Any) -> str | bytes:
    """Parquet may give 1 back as 1.0, and an object's keys may come in any order."""
    text = as_cell(value)
    if text[:1] in "{[" or isinstance(value, float) or text.endswith(".0"):
        try:
            spelled = canonical(parse_json(text))
        except Invalid:
            return text
        return spelled.decode()
    return text
