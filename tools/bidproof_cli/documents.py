"""Small files that a command reads whole: records, receipts, keys and checkpoints."""

from typing import Any, TypeVar

import click

from bidproof.errors import Invalid
from bidproof.models import Message
from bidproof.sheets.json_rows import parse_json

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
