"""Reads a folder as rows: one for each file in it, at any depth."""

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from bidproof.common.text import counted
from bidproof.errors import Invalid
from bidproof.sheets.rows import Contents, Row


def read_folder(folder: Path) -> Contents:
    notes: list[str] = []
    return Contents(_rows(folder, notes), notes=notes)


def _rows(folder: Path, notes: list[str]) -> Iterator[Row]:
    skipped: Counter[str] = Counter()
    examples: dict[str, str] = {}
    count = 0
    for entry in _walk(folder):
        name = Path(entry.path).relative_to(folder).as_posix()
        if kind := _kind_to_skip(entry):
            skipped[kind] += 1
            examples.setdefault(kind, name)
        else:
            count += 1
            yield Row(count, {"name": name})
    for kind, example in examples.items():
        notes.append(f"skipped {counted(skipped[kind], kind)}, such as {example!r}")
    if not count:
        raise Invalid("; ".join(["this folder holds no files", *notes]))


def _walk(folder: Path) -> Iterator[os.DirEntry[str]]:
    """By name, so that the order of the results is the same on every file system."""
    try:
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
    except OSError as error:
        raise Invalid(f"cannot read {folder}: {error.strerror}") from None
    for entry in entries:
        if entry.is_dir(follow_symlinks=False) and not entry.name.startswith("."):
            yield from _walk(Path(entry.path))
        else:
            yield entry


def _kind_to_skip(entry: os.DirEntry[str]) -> str | None:
    if entry.name.startswith("."):
        return "hidden item"
    if entry.is_symlink():  # it may lead to something that was never meant for agents
        return "link"
    return None if entry.is_file() else "special file"
