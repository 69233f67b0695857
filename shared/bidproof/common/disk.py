"""Writes a file whole or not at all, and names the disk that is full."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from bidproof.errors import SetupError


def names_a_descriptor(path: Path) -> bool:
    """Whether a path that exists, such as /dev/stdout, stands for something already open."""
    while path.parent.resolve() != Path("/dev/fd").resolve():
        if not path.is_symlink():
            return False
        path = path.parent / path.readlink()
    return True


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Give a file that takes the place of `path`, or of what it links to, once it is whole."""
    target = path.resolve()
    draft = target.with_name(f".bidproof-{secrets.token_hex(8)}.part")
    try:
        draft.touch(0o600 if target.exists() else 0o666, exist_ok=False)
        with draft.open("wb") as file:
            if target.exists():
                _copy_permissions(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())  # some file systems tell only now that they are full
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def save_file(path: Path, content: bytes) -> None:
    """Replace a file whole, or say why it cannot be written."""
    try:
        with replacing(path) as file:
            file.write(content)
    except OSError as error:
        raise SetupError(f"cannot write {path}: {why_unwritten(path, error)}") from None


def _copy_permissions(old: Path, new: Path) -> None:
    status = old.stat()
    with suppress(OSError):  # only root may give a file away, and some disks have no owners
        os.chown(new, -1, status.st_gid)
        os.chown(new, status.st_uid, -1)
    with suppress(PermissionError):
        shutil.copystat(old, new)


def disk_of(path: Path) -> str:
    real = path.resolve()
    mount = next(folder for folder in (real, *real.parents) if os.path.ismount(folder))
    return f"the disk mounted at {mount}"


def is_full(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, errno.EDQUOT)


def why_unwritten(path: Path, error: OSError) -> str:
    return f"{disk_of(path)} is full ({error.strerror})" if is_full(error) else f"{error.strerror}"
