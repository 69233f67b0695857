"""Small files that a command reads whole: records, receipts, keys and checkpoints."""

from typing import Any, TypeVar

import click

from bidproof.errors import Invalid
from bidproof.protocol.base import Message
from bidproof.protocol.limits import MAX_FILE_BYTES, MIB
from bidproof.sheets.json_rows import parse_json

M = TypeVar("M", bound=Message)


def read_bytes(file: str, max_bytes: int = MAX_FILE_BYTES) -> bytes:
    """The content of a file, or of standard input for `-`."""
    try:
        with click.open_file(file, "rb") as opened:
            content: bytes = opened.read(max_bytes + 1)
    except OSError as error:
        raise Invalid(f"cannot read {file}: {error.strerror}") from None
    if len(content) > max_bytes:
        raise Invalid(f"{file} passes the limit of {max_bytes // MIB} MiB")
    return content


def read_text(file: str, max_bytes: int = MAX_FILE_BYTES) -> str:
    try:
        return read_bytes(file, max_bytes).decode("utf-8-sig")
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
