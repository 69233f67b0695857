"""Checks the columns that agents need against those of a file, before anything is paid for."""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence

from bidproof.common.text import shortened
from bidproof.errors import Invalid

_SPACING = re.compile(r"[\s_-]+")
_LISTED_CHARS = 400


def check_columns(columns: Collection[str], wanted: Mapping[str, Sequence[str]]) -> None:
    """`wanted` gives, by an agent's name, the fields that each of its inputs must have."""
    present = set(columns)
    for agent, fields in wanted.items():
        if missing := [field for field in fields if field not in present]:
            raise Invalid(_explain(agent, missing, columns))


def _explain(agent: str, missing: list[str], columns: Collection[str]) -> str:
    needs = f"the column{'s' if len(missing) > 1 else ''} {_listed(missing)}"
    has = f"only {_listed(columns)}" if columns else "no columns"
    sentences = [f"the agent {agent!r} needs {needs}, but the rows have {has}"]
    alike = {_loosely(column): column for column in columns}
    for field in missing:
        if (column := alike.get(_loosely(field))) is not None:
            how = "case" if column.casefold() == field.casefold() else "spacing or case"
            sentences.append(f"{column!r} differs from {field!r} only in {how}")
    return ". ".join([*sentences, "Rename the column, or correct the agent's prompt"])


def _loosely(name: str) -> str:
    return _SPACING.sub("", unicodedata.normalize("NFKC", name)).casefold()


def _listed(names: Collection[str]) -> str:
    return shortened(", ".join(map(repr, names)), _LISTED_CHARS)
