"""Temporary space on disk, for what would otherwise fill the memory."""

import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from bidproof.common.disk import disk_of, why_unwritten
from bidproof.errors import SetupError

_ADVICE = "Make room, or set TMPDIR to another folder"


@contextmanager
def scratch_file() -> Iterator[BinaryIO]:
    """It has no name, so even a kill leaves nothing behind."""
    with writing_scratch_files():
        file = tempfile.TemporaryFile()  # noqa: SIM115
    try:
        yield file
    finally:
        with suppress(OSError):  # closing repeats a write that has failed
            file.close()


def scratch_database() -> sqlite3.Connection:
    """It has no name either."""
    database = sqlite3.connect("", check_same_thread=False)
    database.execute("PRAGMA journal_mode = OFF")
    return database


@contextmanager
def writing_scratch_files() -> Iterator[None]:
    """Name the disk at fault, for a block that writes no other files."""
    try:
        folder = Path(tempfile.gettempdir())
    except FileNotFoundError as error:
        raise SetupError(f"{error.strerror}; the disk may be full. {_ADVICE}") from None
    try:
        yield
    except OSError as error:
        raise _failure(folder, why_unwritten(folder, error)) from None


@contextmanager
def using_scratch_databases() -> Iterator[None]:
    """Name the disk at fault. Even a query may write, to make room in the cache."""
    try:
        yield
    except sqlite3.OperationalError as error:
        # SQLite does not tell its folder, which is the first of these.
        choices = (os.getenv("SQLITE_TMPDIR"), os.getenv("TMPDIR"), "/var/tmp", "/tmp")
        folder = Path(next((each for each in choices if each and os.access(each, os.W_OK)), "."))
        is_full = error.sqlite_errorcode == sqlite3.SQLITE_FULL
        raise _failure(folder, f"{disk_of(folder)} is full" if is_full else str(error)) from None


def _failure(folder: Path, reason: str) -> SetupError:
    return SetupError(f"cannot keep a temporary file in {folder}: {reason}. {_ADVICE}")
