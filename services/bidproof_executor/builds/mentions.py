"""What code names without being run: the modules that it imports, and variables."""

import ast
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.machinery import all_suffixes
from pathlib import Path

from bidproof_executor.builds import packages
from bidproof_executor.builds.dependencies import (
    Dependency,
    States,
    counts_as_setting,
    in_memory,
    state_of,
)

_IMPORTERS = {"import_module", "__import__"}
_ENVIRONMENT = {"environ", "getenv", "environb"}


@dataclass
class Mentions:
    """Gathered from some code, and from all the user's modules that it imports."""

    names: set[str] = field(default_factory=set)
    texts: set[str] = field(default_factory=set)
    imported: States = field(default_factory=dict)

    @property
    def imports_by_name(self) -> bool:
        return bool(self.names & _IMPORTERS)

    def states(self) -> States:
        # Any text may be a variable's name, as in `setting("MODEL")`.
        named = self.texts.intersection(os.environ) if self.names & _ENVIRONMENT else ()
        variables = [Dependency("variable", name) for name in named if counts_as_setting(name)]
        return self.imported | {each: state_of(each) for each in variables}

    def add_code(self, trees: Iterable[ast.AST], file: Path) -> None:
        self._add_files(list(self._read(trees, file)))

    def add_module(self, file: Path) -> None:
        self._add_files([file])

    def add_import(self, name: str) -> None:
        self._add_files(list(self._absolute(name)))

    def _add_files(self, waiting: list[Path]) -> None:
        while waiting:
            file = waiting.pop()
            if (module := Dependency("module", str(file))) not in self.imported:
                self.imported[module] = state_of(module)
                with suppress(OSError, SyntaxError, ValueError, RecursionError):
                    waiting += self._read([ast.parse(file.read_bytes())], file)

    def _read(self, trees: Iterable[ast.AST], file: Path) -> Iterator[Path]:
        for node in (node for tree in trees for node in ast.walk(tree)):
            match node:
                case ast.Name(id=name) | ast.Attribute(attr=name) | ast.alias(name=name):
                    self.names.add(name)
                case ast.Constant(value=str(text)):
                    self.texts.add(text)
                case ast.Import(names=aliases):
                    for alias in aliases:
                        yield from self._absolute(alias.name)
                case ast.ImportFrom(module=module, names=aliases, level=level):
                    for name in (f"{module or ''}.{each.name}".strip(".") for each in aliases):
                        if not level:
                            yield from self._absolute(name)
                        elif level <= len(file.parents):
                            yield from _below([file.parents[level - 1]], name.split("."))
                case ast.Call(
                    func=ast.Name(id=called) | ast.Attribute(attr=called),
                    args=[ast.Constant(value=str(name)), *_],
                ) if called in _IMPORTERS:
                    yield from self._absolute(name)

    def _absolute(self, name: str) -> Iterator[Path]:
        """The user's files that an import runs. An installed package is noted instead."""
        top, *rest = name.split(".")
        if not top.isidentifier() or top in packages.OURS or top == "__main__":
            return
        spec = packages.find(top)
        folders = list(spec.submodule_search_locations or []) if spec else []
        origin = spec.origin if spec and spec.has_location else None
        authors = {packages.author_of(each) for each in ([origin] if origin else folders)}
        if "package" in authors or not (spec or top in sys.stdlib_module_names):
            self._note_package(top)
        if "user" in authors:
            for file in [*map(Path, filter(None, [origin])), *_below(map(Path, folders), rest)]:
                if (top if str(file) == origin else name) in sys.modules:
                    module = Dependency("module", str(file))
                    in_memory.setdefault(module, state_of(module))
                yield file

    def _note_package(self, name: str) -> None:
        package = Dependency("package", name)
        if package not in self.imported:
            self.imported[package] = state_of(package)
            if name in sys.modules:
                in_memory[package] = self.imported[package]


def _below(folders: Iterable[Path], parts: list[str]) -> Iterator[Path]:
    for folder in folders:
        for depth in range(len(parts)):
            stem = folder.joinpath(*parts[: depth + 1])
            files = [stem / "__init__.py", *(Path(f"{stem}{each}") for each in all_suffixes())]
            yield from filter(Path.is_file, files)
