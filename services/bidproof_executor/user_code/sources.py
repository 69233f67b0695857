"""Which files a handler is made of, so that an edit to any of them is noticed."""

import ast
import hashlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from bidproof.errors import Invalid
from bidproof.protocol.json_values import sha256

# What running the code leaves beside it, or what is installed rather than written.
_GENERATED = (".", "__pycache__", "node_modules")


def digest(paths: Iterable[Path]) -> str:
    """A hash of files, of what folders hold, and of the local modules that Python files import."""
    files: set[Path] = set()
    try:
        for file in (file for path in paths for file in files_in(path) if file.is_file()):
            files |= with_their_imports({file}, file.parent) if file.suffix == ".py" else {file}
        return sha256(b"".join(sorted(map(_name_and_hash, files))))
    except OSError as error:
        raise Invalid(f"cannot read {error.filename}: {error.strerror}") from None


def files_in(path: Path) -> Iterator[Path]:
    yield path
    for parent, folders, names in os.walk(path):
        folders[:] = [name for name in folders if not name.startswith(_GENERATED)]
        yield from (Path(parent, name) for name in names if not name.startswith(_GENERATED))


def _name_and_hash(file: Path) -> bytes:
    with file.open("rb") as content:
        return os.fsencode(file.name) + hashlib.file_digest(content, "sha256").digest()


def with_their_imports(files: set[Path], root: Path) -> set[Path]:
    """Follow import statements too: one inside a handler has not run yet."""
    found: set[Path] = set()
    waiting = list(files)
    while waiting:
        if (file := waiting.pop().resolve()) not in found:
            found.add(file)
            for module in _imported_by(file, root):
                waiting += filter(Path.is_file, (Path(f"{module}.py"), module / "__init__.py"))
    return found


def _imported_by(file: Path, root: Path) -> Iterator[Path]:
    """Where each module and package that a file names would be, if it were local."""
    try:
        tree = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError):
        return  # the handler that imports it will say so
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            start, package = root, ""
        elif isinstance(node, ast.ImportFrom):
            start = file.joinpath(*[".."] * node.level).resolve() if node.level else root
            package = node.module or ""
        else:
            continue
        for alias in node.names:
            parts = f"{package}.{alias.name}".strip(".").split(".")
            yield from (start.joinpath(*parts[: depth + 1]) for depth in range(len(parts)))
