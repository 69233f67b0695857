"""The things outside a handler that its answers may depend on, and the state of each."""

import ast
import glob
import hashlib
import os
import re
import stat
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from bidproof.protocol.limits import MIB
from bidproof_executor.builds import packages

ABSENT = "absent"

_LARGEST_HASHED_BYTES = 32 * MIB
_MOST_REMEMBERED = 200_000
_SECRET = re.compile(
    r"SECRET|PASSW|CREDENTIAL|(^|_)(\w*API)?(KEY|TOKEN|PASS|PAT|AUTH)(_ID|_\d+)?$|API_?KEY", re.I
)
# These differ from one start to the next.
_VOLATILE = re.compile(r"BIDPROOF_\w*|PYTEST_\w*|_|PWD|OLDPWD|SHLVL")


class Dependency(NamedTuple):
    """`kind` is file, listing (a glob pattern), module (a path), package or variable."""

    kind: str
    name: str

    @property
    def is_path(self) -> bool:
        return self.kind in ("file", "listing", "module")


States = dict[Dependency, str]

# What this process last loaded or read, and so may still have in memory.
in_memory: States = {}
_hashes: dict[Dependency, tuple[object, str]] = {}


def hashed(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:24]


def hash_syntax(tree: ast.AST) -> str:
    """Comments and layout leave no trace. `ast.dump` would overflow on a long `elif` chain."""

    def shallow(value: object) -> object:
        if isinstance(value, list):
            return list(map(shallow, value))
        return () if isinstance(value, ast.AST) else value

    return hashed(
        *(
            (type(node).__name__, [shallow(value) for _, value in ast.iter_fields(node)])
            for node in ast.walk(tree)
        )
    )


def counts_as_setting(variable: str) -> bool:
    return not (_SECRET.search(variable) or _VOLATILE.fullmatch(variable))


def state_of(dependency: Dependency) -> str:
    """As a handler would find it now. A process keeps the code that it has loaded."""
    if dependency.kind in ("module", "package") and dependency in in_memory:
        return in_memory[dependency]
    return stored_state(dependency)


def stored_state(dependency: Dependency) -> str:
    kind, name = dependency
    if kind == "variable":
        return hashed(os.environ[name]) if name in os.environ else ABSENT
    if kind == "package":
        return packages.version_of(name) or ABSENT
    if kind == "listing":
        found = glob.glob(name, recursive=True)  # noqa: PTH207
        return hashed(sorted(Path(each).name for each in found if "__pycache__" not in each))
    if kind == "module":
        return _of_file(dependency, _hash_code)
    if Path(name).name.startswith(".env") or name.endswith(".env"):
        return _of_file(dependency, _hash_settings)
    state = _of_file(dependency, _hash_bytes)
    # SQLite's latest changes may be in its log alone.
    return hashed(state, log) if (log := _database_log(name)) else state


def stamp(path: str) -> object:
    """Changes whenever the file is written to."""
    try:
        status = Path(path).stat()
    except (OSError, ValueError):
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, _database_log(path)


def _database_log(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(f"{path}-wal")  # noqa: PTH116
    except (OSError, ValueError):
        return None
    return (status.st_size, status.st_mtime_ns) if status.st_size else None


def _of_file(dependency: Dependency, hash_content: Callable[[Path], str]) -> str:
    path = Path(dependency.name)
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):  # reading a pipe would take what it holds
            return "special"
        if status.st_size > _LARGEST_HASHED_BYTES:
            return hashed(status.st_size, status.st_mtime_ns)
        mark = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        if (known := _hashes.get(dependency)) and known[0] == mark:
            return known[1]
        # A second edit within one tick of the file system's clock would leave the same mark.
        tick_seconds = 0.05 if status.st_ctime_ns % 10**9 else 2
        is_settled = time.time() - status.st_ctime > tick_seconds
        state = hash_content(path)
    except PermissionError:
        return "unreadable"
    except (OSError, ValueError):
        return ABSENT
    if len(_hashes) > _MOST_REMEMBERED:
        _hashes.clear()
    if is_settled:
        _hashes[dependency] = (mark, state)
    return state


def _hash_bytes(path: Path) -> str:
    with path.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()[:24]


def _hash_code(path: Path) -> str:
    try:
        return hash_syntax(ast.parse(path.read_bytes()))
    except (SyntaxError, ValueError, RecursionError):
        return _hash_bytes(path)


def _hash_settings(path: Path) -> str:
    """A new key in a `.env` file changes no answer."""
    lines = (line.strip() for line in path.read_text(errors="replace").splitlines())
    stated = (line.removeprefix("export ") for line in lines if line and line[0] != "#")
    return hashed([line for line in stated if counts_as_setting(line.partition("=")[0].strip())])
