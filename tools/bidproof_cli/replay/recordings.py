"""Reads recorded answers, and the truths to score them by."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from bidproof.common.text import json_line
from bidproof.errors import Invalid
from bidproof.sheets.formats import open_rows
from bidproof.sheets.rows import BadLine, Hints, Row


def read_answers(file: str, hints: Hints) -> dict[str, dict[str, str]]:
    """By item, then by worker. A blank answer is one that was not given."""
    answers: dict[str, dict[str, str]] = {}
    with _rows_of(file, hints) as rows:
        for row in rows:
            item, worker, answer = _name(row, "item"), _name(row, "worker"), _cell(row, "answer")
            if answer and answers.setdefault(item, {}).setdefault(worker, answer) != answer:
                raise BadLine(row.line, f"{worker} gave another answer to {item} above; keep one")
        if not answers:
            raise Invalid("holds no answers")
    return answers


def read_truths(file: str, hints: Hints) -> dict[str, str]:
    truths: dict[str, str] = {}
    with _rows_of(file, hints) as rows:
        for row in rows:
            item, truth = _name(row, "item"), _cell(row, "truth")
            if truth and truths.setdefault(item, truth) != truth:
                raise BadLine(row.line, f"{item} has another truth above; keep one")
    return truths


@contextmanager
def _rows_of(file: str, hints: Hints) -> Iterator[Iterator[Row]]:
    try:
        with open_rows(file, hints) as contents:
            yield contents.rows
    except Invalid as error:
        raise Invalid(f"{file}: {error}") from None


def _cell(row: Row, column: str) -> str:
    if not isinstance(row.value, dict) or column not in row.value:
        raise BadLine(row.line, f"the column {column} is missing")
    value: Any = row.value[column]
    if value is None:
        return ""
    return value.strip() if isinstance(value, str) else json_line(value)


def _name(row: Row, column: str) -> str:
    if not (name := _cell(row, column)):
        raise BadLine(row.line, f"the {column} is blank")
    return name
