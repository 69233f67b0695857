"""The source of a handler that was loaded from a Python file."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from bidproof_executor.builds import watch
from bidproof_executor.builds.dependencies import Dependency, States, hashed, stamp
from bidproof_executor.builds.mentions import Mentions
from bidproof_executor.builds.probes import probed_in
from bidproof_executor.builds.reach import Outline, hashes_of
from bidproof_executor.builds.sources import Source, spelled_in
from bidproof_executor.builds.watch import Place, Visit, Watch


@dataclass(frozen=True)
class _Load:
    outline: Outline
    watch: Watch


_loads: dict[Path, _Load] = {}


@contextmanager
def loading(file: Path, source: bytes, module: ModuleType) -> Iterator[None]:
    watch.start()
    visit = Visit(Watch())
    with watch.watching(visit):
        yield
    for path, before in visit.stamps.items():
        if stamp(path) != before:
            visit.watch.written.add(path)
    _loads[file] = _Load(Outline(source, vars(module)), visit.watch)


def source_of(function: object, file: Path) -> Source:
    file = file.resolve()
    load = _loads[file]
    names, statements = load.outline.reached_from(function)
    lines = {line for statement in statements for line in statement.lines}
    mentions = Mentions()
    mentions.add_code([statement.node for statement in statements], file)

    def covers(place: Place) -> bool:
        name = place.code.co_filename
        is_own_line = name == str(file) and place.line in lines
        return is_own_line or Dependency("module", name) in mentions.imported

    # A module runs once, so what it read may have been seen as another file loaded.
    reads = [*load.watch.unheard, *(read for read, its in watch.kept if read.dependency not in its)]
    files: States = {}
    count = None
    while count != (count := len(mentions.imported)):
        for read in reads:
            dependency, state, _, keepers = read
            is_code = dependency.kind in ("module", "package")
            is_its_own = not keepers and dependency in load.watch.seen
            # What it was seen to use while running belongs in its manifest.
            if not (is_its_own or (read.is_at_load and any(map(covers, keepers)))):
                continue
            # One line may import several modules, of which it needs only some.
            if is_code and keepers and keepers[0].is_import_statement:
                continue
            if dependency.kind == "module":
                mentions.add_module(Path(dependency.name))
            elif dependency.kind != "variable":
                files[dependency] = state
    states = {each: state for each, state in files.items() if each not in load.watch.written}
    return Source(
        code=hashed(names, hashes_of(statements)),
        states=states | mentions.states(),
        folder=file.parent,
        unwatched=load.watch.unwatched & {each.name for each in states},
        written=set(load.watch.written.names),
        probed=set(probed_in((each.node for each in statements), load.outline.values)),
        covers=covers,
        imports_by_name=mentions.imports_by_name,
        spells=spelled_in(mentions.texts),
    )
