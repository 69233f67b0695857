"""Queries that live in SQL files."""

import re
from importlib.resources import files


def queries_of(package: str, file: str = "queries.sql") -> dict[str, str]:
    """The statements of a package's file, each under its `-- name:` line."""
    pieces = re.split(r"^-- name: (\w+)\n", (files(package) / file).read_text(), flags=re.M)
    return dict(zip(pieces[1::2], pieces[2::2], strict=True))
