"""The source of a command. It cannot be watched, so what its scripts name is taken to matter."""

# Unlike those of `Path`, the tests of `os.path` never raise, whatever the word.
# ruff: noqa: PTH110, PTH112, PTH113

import ast
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from os.path import exists, isdir, isfile
from pathlib import Path

from bidproof.protocol.limits import MIB
from bidproof_executor.builds.dependencies import ABSENT, Dependency, States, stamp, stored_state
from bidproof_executor.builds.sources import Source
from bidproof_executor.handlers.program import named_paths
from bidproof_executor.user_code.sources import files_in, with_their_imports

_SCRIPTS = {".py", ".sh", ".bash", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".r", ".awk", ".jq"}
_WORD = re.compile(r"[\w./@+-]+")
_QUOTED = re.compile(r"""(?<=["'/])[\w ./@+-]+(?=["'])""")
_COMMENT = re.compile(r"(?m)^\s*(#|//).*")
_LONGEST_NAME = 200
_MOST_UNWATCHED = 200


class CommandSource(Source):
    """A command reads its files anew for each job, so an edit counts at once."""

    is_fixed = False

    def __init__(self, code: str, argv: Sequence[str], toml: Path) -> None:
        super().__init__(code, folder=toml.absolute().parent)
        self._argv, self._toml = argv, toml.absolute()
        self.refresh()

    def refresh(self) -> None:
        folder = self._toml.parent
        files = {file for path in named_paths(self._argv, folder) for file in files_in(path)}
        files = set(filter(isfile, files))
        mentioned = set(self._paths(_words_in("\n".join(self._argv[1:])), folder, ""))
        waiting, read = [*files, *mentioned], set()
        while waiting:
            if (file := waiting.pop()) not in read and isfile(file):
                read.add(file)
                words = _words_of(file, stamp(str(file)))
                found = set(self._paths(words, file.parent, file.suffix))
                mentioned |= found
                waiting += found
                if file.suffix == ".py":
                    with suppress(OSError):
                        waiting += with_their_imports({file}, file.parent) - {file.resolve()}
        states: States = {}
        for file in read:
            dependency = Dependency("module" if file.suffix == ".py" else "file", str(file))
            states[dependency] = stored_state(dependency)
        self.states = {each: state for each, state in states.items() if state != ABSENT}
        # One that is not there yet may be a log.
        expected = sorted(file for file in mentioned - read if file.suffix)
        data = sorted((read & mentioned) - {each for each in read if _is_script(each)})
        others = sorted(each for each in read - mentioned if not _is_script(each))
        self.unwatched = set(map(str, [*data, *expected, *others][:_MOST_UNWATCHED]))

    def _paths(self, words: frozenset[str], beside: Path, suffix: str) -> Iterator[Path]:
        """Where in the TOML file's folder each word could lead, whatever comes before it."""
        folder = self._toml.parent
        tails = {tail for word in words for tail in _tails(word)}
        tails |= {word + suffix for word in words if word.startswith("./")}
        starts = {folder, beside}
        starts |= {start / tail for start in starts for tail in tails if isdir(start / tail)}
        for start in starts:
            for tail in tails:
                path = Path(os.path.normpath(start / tail))
                is_likely = isfile(path) or (start in (folder, beside) and not exists(path))
                if is_likely and path.is_relative_to(folder) and path != self._toml:
                    yield path


def _tails(word: str) -> Iterator[str]:
    parts = word.split("/")
    tails = ("/".join(parts[start:]) for start in range(len(parts)))
    return (tail for tail in tails if tail.strip("./") and not tail.startswith("/"))


def _is_script(file: Path) -> bool:
    return file.suffix.lower() in _SCRIPTS or (not file.suffix and os.access(file, os.X_OK))


@lru_cache(maxsize=1000)
def _words_of(file: Path, version: object) -> frozenset[str]:
    try:
        if not _is_script(file) or file.stat().st_size > MIB:
            return frozenset()
        text = file.read_text()
        if file.suffix != ".py":
            return _words_in(_COMMENT.sub("", text))
        values = (getattr(node, "value", None) for node in ast.walk(ast.parse(text)))
        return _words_in("\n".join(f'"{value}"' for value in values if isinstance(value, str)))
    except (OSError, SyntaxError, ValueError):
        return frozenset()


def _words_in(text: str) -> frozenset[str]:
    words = (*_WORD.findall(text), *_QUOTED.findall(text))
    return frozenset(word for word in words if len(word.encode()) <= _LONGEST_NAME)
