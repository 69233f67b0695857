"""Saves the files of results, each task's in a folder of its own."""

import asyncio
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from bidproof.client.client import Client
from bidproof.common.disk import why_unwritten
from bidproof.errors import Invalid, SetupError
from bidproof.protocol.files import FileRef, check_name
from bidproof.protocol.json_values import sha256
from bidproof.protocol.views import TaskView

_UNSAFE = re.compile(r"[^\w.@=+~-]|^[.-]")
_KEPT_CHARS = 50


def check_folder(out_files: str) -> None:
    """Refuse now what would otherwise fail after the work is done. Makes no folder."""
    path = Path(out_files).absolute()
    try:
        nearest = next(folder for folder in (path, *path.parents) if folder.exists())
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        reason = why_unwritten(path, error)
        raise Invalid(f"--out-files {out_files} cannot be written: {reason}") from None


def folder_name(id: str) -> str:
    """An id as one path segment. Where it must change, a hash keeps it apart from others."""
    safe = _UNSAFE.sub("_", id)[:_KEPT_CHARS]
    return id if safe == id else f"{safe}~{sha256(id.encode())[:12]}"


async def save_files(
    client: Client, view: TaskView, root: Path, segments: Sequence[str]
) -> dict[str, Path]:
    """Download a result's files to the folder that `segments` name below `root`."""
    try:
        for name in (*segments, *view.output_files):
            check_name(name)
    except ValueError as error:
        raise Invalid(f"cannot save the files of task {view.id}: {error}") from None
    folder = root
    for segment in segments:
        folder /= segment
        if folder.is_symlink():
            raise SetupError(f"cannot save files in {folder}: it is a link")
    paths = {name: folder / name for name in view.output_files}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, file in view.output_files.items():
            if not await asyncio.to_thread(_holds, paths[name], file):
                await client.download(view.id, file, paths[name])
    except OSError as error:
        raise SetupError(f"cannot save files in {folder}: {why_unwritten(folder, error)}") from None
    return paths


def _holds(path: Path, file: FileRef) -> bool:
    return path.is_file() and path.stat().st_size == file.size and FileRef.of(path) == file
