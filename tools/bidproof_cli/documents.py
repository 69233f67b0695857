"""Small files that a command reads or prints whole: records, receipts, keys and checkpoints."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import click

from bidproof.errors import Invalid
from bidproof.models import Message
from bidproof.sheets.json_rows import parse_json
from bidproof_cli.terminal import aligned, json_line, printable

M = TypeVar("M", bound=Message)


def read_bytes(file: str) -> bytes:
    """The content of a file, or of standard input for `-`."""
    try:
        with click.open_file(file, "rb") as opened:
            content: bytes = opened.read()
    except OSError as error:
        raise Invalid(f"cannot read {file}: {error.strerror}") from None
    return content


def read_text(file: str) -> str:
    try:
        return read_bytes(file).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Invalid(f"{file} is not UTF-8 text") from None


def read_json(file: str) -> Any:
    text = read_text(file)
    try:
        return parse_json(text)
    except Invalid as error:
        raise Invalid(f"{file}: {error}") from None


def read_model(file: str, model: type[M]) -> M:
    fields = read_json(file)
    try:
        return model.from_python(fields)
    except Invalid as error:
        raise Invalid(f"{file}: {error}") from None


def echo_json(*models: Message) -> None:
    for model in models:
        click.echo(json_line(model.model_dump(mode="json", by_alias=True)))


def echo_lines(lines: Iterable[str]) -> None:
    click.echo("\n".join(map(printable, lines)))


def echo_table(header: Sequence[str], rows: Sequence[Sequence[object]], if_empty: str) -> None:
    if rows:
        echo_lines(aligned([header, *rows]))
    else:
        click.echo(if_empty, err=True)
