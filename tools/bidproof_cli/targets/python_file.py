"""What a `.py` target offers, and which code it is made of.

The file is loaded in a process of its own, so nothing that it imports, prints or starts stays.
"""

import ast
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from sysconfig import get_path

from bidproof.errors import BidproofError, SetupError
from bidproof.models import Message
from bidproof.values import sha256

_LINES_QUOTED = 12


class Program(Message):
    prices: dict[str, int | None]
    source_hash: str


def inspect(target: Path) -> Program:
    loader = subprocess.run(
        [sys.executable, "-P", "-m", __name__, target],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if loader.stdout:
        return Program.from_json(loader.stdout)
    *earlier, last = loader.stderr.splitlines() or [f"{target} exited while it was being loaded"]
    error = SetupError(last)
    for line in earlier[-_LINES_QUOTED:]:
        error.add_note(line)
    raise error


def _load(target: Path) -> Program:
    from bidproof_executor.loading import load_agent

    agent = load_agent(target)
    prices = {
        capability: None if capability in agent.bidders else skill.quote.price
        for capability, skill in agent.skills.items()
    }
    sources = _with_their_imports({target, *_local_modules()}, target.resolve().parent)
    hashes = sorted(sha256(source.read_bytes()) for source in sources)
    return Program(prices=prices, source_hash=sha256("".join(hashes).encode()))


def _local_modules() -> Iterator[Path]:
    """The loaded modules that are the user's own: not Python's, a package's or bidproof's."""
    for name, module in list(sys.modules.items()):
        file = Path(getattr(module, "__file__", None) or "")
        installed = {"site-packages", "dist-packages"} & set(file.parts)
        standard = file.is_relative_to(get_path("stdlib")) or name == "sitecustomize"
        ours = name.startswith(("bidproof", "__main__"))
        if file.suffix == ".py" and file.is_file() and not (installed or standard or ours):
            yield file


def _with_their_imports(files: set[Path], root: Path) -> set[Path]:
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
    except SyntaxError:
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


def _main() -> None:
    with os.fdopen(os.dup(sys.stdout.fileno()), "wb") as answer:
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        try:
            answer.write(_load(Path(sys.argv[1])).to_json())
        except BidproofError as error:
            print(error, flush=True)
    os._exit(0)  # without waiting for any thread that the file started


if __name__ == "__main__":
    _main()
