"""Prints lines, tables and JSON, so that what users and agents wrote stays text."""

from collections.abc import Iterable, Sequence

import click

from bidproof.common.table import aligned
from bidproof.common.text import json_line, printable
from bidproof.protocol.base import Message


def say(*lines: str) -> None:
    """Remarks go to standard error, apart from the data."""
    for line in lines:
        click.echo(printable(line), err=True)


def echo_json(*models: Message) -> None:
    for model in models:
        click.echo(json_line(model.model_dump(mode="json", by_alias=True)))


def echo_lines(lines: Iterable[str]) -> None:
    click.echo("\n".join(map(printable, lines)))


def echo_table(header: Sequence[str], rows: Sequence[Sequence[object]], if_empty: str) -> None:
    if rows:
        echo_lines(aligned([header, *rows]))
    else:
        say(if_empty)


def table_below(header: Sequence[str], rows: Sequence[Sequence[object]]) -> list[str]:
    """A table set off from the lines above it, or nothing if it has no rows."""
    return ["", *aligned([header, *rows])] if rows else []
