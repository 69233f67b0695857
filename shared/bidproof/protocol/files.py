"""Attachments: how they are named, and how they enter a content hash."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, Field, field_validator

from bidproof.errors import Invalid, TooLarge
from bidproof.protocol.base import Message
from bidproof.protocol.json_values import canonical, sha256
from bidproof.protocol.limits import MAX_FILE_BYTES, MAX_FILES, MIB

_LONGEST_NAME_BYTES = 255

Sha256 = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]


def check_name(name: str) -> str:
    """A name is one path segment, so a file cannot leave the folder that it is put in."""
    unsafe = name in ("", ".", "..") or any(c in "/\\" or c < " " for c in name)
    if unsafe or len(name.encode()) > _LONGEST_NAME_BYTES:
        raise ValueError(
            f"{name[:60]!r} is not a plain file name of at most {_LONGEST_NAME_BYTES} bytes"
        )
    return name


class FileRef(Message):
    """Names a file by its content."""

    sha256: Sha256
    size: int = Field(ge=0, strict=True)

    @field_validator("size")
    @classmethod
    def _within_limit(cls, size: int) -> int:
        return _checked_size("a file", size)

    @classmethod
    def of(cls, path: Path) -> Self:
        try:
            size = _checked_size(str(path), path.stat().st_size)
            with path.open("rb") as file:
                return cls(sha256=hashlib.file_digest(file, "sha256").hexdigest(), size=size)
        except OSError as error:
            raise Invalid(f"cannot read {path}: {error.strerror}") from None


Files = Annotated[
    dict[Annotated[str, AfterValidator(check_name)], FileRef], Field(max_length=MAX_FILES)
]


def content_hash(canonical_value: bytes, files: Mapping[str, FileRef]) -> str:
    """The hash of an input or output: its canonical form, then a line that names any files."""
    if not files:
        return sha256(canonical_value)
    named = canonical({name: file.sha256 for name, file in files.items()})
    return sha256(canonical_value + b"\n" + named)


def _checked_size(what: str, size: int) -> int:
    if size > MAX_FILE_BYTES:
        raise TooLarge(f"{what} has {size:,} bytes; the limit is {MAX_FILE_BYTES // MIB} MiB")
    return size
