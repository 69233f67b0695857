"""Carries what a worker process knows and sees of its handler to the agent, as JSON."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bidproof_executor.builds import watch
from bidproof_executor.builds.dependencies import Dependency, States, in_memory, stamp
from bidproof_executor.builds.sources import Source
from bidproof_executor.builds.watch import Read, Visit, Watch, WrittenPaths

_MOST_FILES = 1000


class Relay:
    """The worker's side."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._watch = Watch(source.covers or (lambda place: False))
        self._watch.written.names = dict.fromkeys(source.written)
        self._files = {each for each in source.states if each.kind == "file"}

    def source(self) -> dict[str, Any]:
        source = self._source
        return {
            "code": source.code,
            "states": [[*each, state] for each, state in source.states.items()],
            "folder": str(source.folder),
            "unwatched": list(source.unwatched),
            "probed": list(map(str, source.probed)),
            "spelled": [str(f) for f in (source.folder, Path.cwd()) if f and source.spells(f)],
        }

    @contextmanager
    def watching(self) -> Iterator[dict[str, Any]]:
        visit, seen = Visit(self._watch), dict[str, Any]()
        with watch.watching(visit):
            yield seen
        unheard = self._watch.unheard
        reads = [unheard.popleft() for _ in range(len(unheard))]
        used = {*self._files, *(read.dependency for read in reads)}
        written = {each for each in used if each in self._watch.written}
        if len(self._files) < _MOST_FILES:  # it may write one of them in a later run
            self._files.update(read.dependency for read in reads)
        self._files -= written
        seen.update(
            reads=[[*read.dependency, read.state, read.is_relative] for read in reads],
            written=list(written),
            unwatched=list(self._watch.unwatched),
            changed={path: stamp(path) != before for path, before in visit.stamps.items()},
        )


def hear(seen: dict[str, Any], memory: States) -> None:
    """Add what a worker saw to the run that is under way. `memory` is that worker's."""
    if (visit := watch.current.get()) is None:
        return
    visit.memory = memory
    visit.watch.unwatched.update(seen["unwatched"])
    for _, name in seen["written"]:
        visit.watch.written.add(name)
    for path, has_changed in seen["changed"].items():
        visit.stamps.setdefault(path, "other" if has_changed else stamp(path))
    for kind, name, state, is_relative in seen["reads"]:
        dependency = Dependency(kind, name)
        memory[dependency] = state
        if kind in ("module", "package"):
            in_memory[dependency] = state
        visit.watch.unheard.append(Read(dependency, state, is_relative))


class WorkerSource(Source):
    """That of the newest worker, which has loaded the code as it then was."""

    is_fixed = False

    def __init__(self, first: dict[str, Any]) -> None:
        super().__init__("", folder=Path(first["folder"]))
        self.spells = lambda folder: str(folder) in first["spelled"]
        self._written = WrittenPaths()
        self.probed = set(map(Path, first["probed"]))
        self.follow(first)
        self.refresh()

    def is_that_of(self, worker: dict[str, Any]) -> bool:
        return worker is self._newest or self._counted(worker) == self._counted(self._newest)

    def follow(self, worker: dict[str, Any]) -> None:
        self._newest, self.is_outdated = worker, True

    def note_run(self, worker: dict[str, Any]) -> None:
        if visit := watch.current.get():
            self._written = visit.watch.written
            visit.is_outdated = not self.is_that_of(worker)

    def refresh(self) -> None:
        self.is_outdated = False
        self.code, self.states = self._newest["code"], _states(self._newest)
        self.unwatched = set(self._newest["unwatched"])

    def _counted(self, worker: dict[str, Any]) -> object:
        states = {
            each: state
            for each, state in _states(worker).items()
            if each not in self._written and each.name not in worker["unwatched"]
        }
        return worker["code"], states


def _states(worker: dict[str, Any]) -> States:
    return {Dependency(kind, name): state for kind, name, state in worker["states"]}
