"""The build of one capability, kept up to date as its handlers run. It belongs to one thread."""

import os
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from bidproof.agent.agent import Agent, Skill
from bidproof_executor.builds import watch
from bidproof_executor.builds.allowance import Allowance
from bidproof_executor.builds.dependencies import (
    ABSENT,
    Dependency,
    States,
    hashed,
    in_memory,
    stamp,
    state_of,
)
from bidproof_executor.builds.functions import FunctionSource
from bidproof_executor.builds.sources import Source
from bidproof_executor.builds.watch import Place, Read, Visit, Watch
from bidproof_executor.held.manifests import Manifests, Written

_BASE_CHARS = 16
_SUFFIX_BYTES = 6
# Nobody edits a file this often while jobs run.
_CHANGES_OF_A_WRITTEN_FILE = 5


@dataclass(eq=False)
class Run(Visit):
    """`era` tells whether anything has been edited since it began."""

    era: int = 0
    is_counted: bool = False


@dataclass
class _Evidence:
    """Of whether a handler writes a file that cannot be watched."""

    stamps: set[object] = field(default_factory=set)
    was_left_alone: bool = False


def builds_of(agent: Agent, manifests: Manifests) -> dict[str, "Build"]:
    return {
        name: Build(name, agent.skills.get(name), agent.reviewers.get(name), manifests)
        for name in agent.quotes
    }


class Build:
    def __init__(
        self, capability: str, handler: Skill | None, reviewer: Skill | None, manifests: Manifests
    ) -> None:
        skills = [skill for skill in (handler, reviewer) if skill]
        self._capability = capability
        self._manifests = manifests
        self._versions = [skill and [skill.version] for skill in (handler, reviewer)]
        self._sources: list[Source] = [s.source or FunctionSource(s.handler) for s in skills]
        self._watch = Watch(self._covers)
        for source in self._sources:
            self._watch.written.names |= dict.fromkeys(source.written)
        self._probed = {path for source in self._sources for path in source.probed}
        self._start = Path.cwd()
        self._allowance = Allowance()
        self._code = self._base = self.name = ""
        self._is_first = self._is_stored = self._is_changing = False
        # Its name and whether it is the first, for other threads.
        self.offered = ("", False)
        self._loaded: States = {}
        self._manifest: States = {}
        # As the manifest stores each: from the agent's folder or the working one, if it can be.
        self._stored_as: dict[Dependency, str] = {}
        self._written: dict[Dependency, Written] = {}
        self._evidence: dict[str, _Evidence] = {}
        # What has been edited since this process read it, and the manifests that this spoiled.
        self._edited: set[Dependency] = set()
        self._spoiled: set[str] = set()
        self._era = self._runs = self._kept_heard = 0
        with self._changing():
            self._rebase()
            self._learn()

    @property
    def is_at_rest(self) -> bool:
        """If so, `begin` and `end` have nothing to read, and any thread may stand in for them."""
        has_news = self._watch.unheard or self._kept_heard < len(watch.kept)
        has_files = self._manifest or any(each.kind == "file" for each in self._loaded)
        is_fixed = all(each.is_fixed for each in self._sources)
        return is_fixed and not (has_news or has_files or self._probed or self._is_changing)

    def begin_at_rest(self, count: int) -> list[Run]:
        return [Run(self._watch, era=self._era) for _ in range(count)]

    def end_at_rest(self, runs: Sequence[Run]) -> str | None:
        is_unchanged = all(run.era == self._era and not run.is_counted for run in runs)
        return self.offered[0] if is_unchanged else None

    def check(self, *, thorough: bool = False) -> None:
        """Notice edits."""
        if thorough or self._allowance.is_left:
            with self._allowance.spending(), self._changing():
                for source in self._sources:
                    source.refresh()
                self._rebase()
                self._follow_edits()

    def begin(self, count: int) -> list[Run]:
        """Runs that begin together share one look for edits."""
        self.check()
        while self._probed:
            self._hear_of(self._probed.pop())
        self._runs += count
        for source in self._sources * count:
            source.before_run()
        stamps = {path: stamp(path) for path in self._unwatched()}
        return [
            Run(self._watch, stamps=dict(stamps), era=self._era, is_counted=True)
            for _ in range(count)
        ]

    def end(self, runs: Sequence[Run]) -> list[str]:
        """The build that each run's answer is of."""
        for run in runs:
            self._weigh(run, is_complete=True)
        self._leave(runs)
        return [self._name_for(run) for run in runs]

    def abandon(self, run: Run) -> None:
        """End a run that gave no answer. What it tried to read still counts."""
        self._weigh(run, is_complete=False)
        self._leave([run])

    def close(self) -> None:
        for source in self._sources:
            source.close()

    def _name_for(self, run: Run) -> str:
        if run.era != self._era or run.is_outdated:
            return self._new_name()  # it may have seen either side of an edit
        is_behind = any(
            run.memory.get(each, self._manifest[each]) != self._manifest[each]
            for each in self._edited
            if each in self._manifest
        )
        if is_behind and self.name not in self._spoiled:
            self._spoiled.add(self.name)
            if self._is_stored and not self._manifests.spoil(self.name):
                with self._changing():
                    self._adopt(self._new_name(), self._manifest, is_stored=False)
        return self.name

    def _leave(self, runs: Sequence[Run]) -> None:
        counted = sum(run.is_counted for run in runs)
        self._runs -= counted
        for source in self._sources * counted:
            source.after_run()
        with self._changing():
            self._learn()
        self.check(thorough=any(source.is_outdated for source in self._sources))

    @contextmanager
    def _changing(self) -> Iterator[None]:
        """No other thread may go by a name that it has only in passing."""
        self._is_changing = True
        try:
            yield
        finally:
            self.offered, self._is_changing = (self.name, self._is_first), False

    def _covers(self, place: Place) -> bool:
        return any(source.covers and source.covers(place) for source in self._sources)

    def _unwatched(self) -> set[str]:
        paths = set(self._watch.unwatched)
        paths.update(*(source.unwatched for source in self._sources))
        settled = {each.name for each, it in self._written.items() if it.is_certain}
        return paths - settled

    def _is_its_own(self, dependency: Dependency) -> bool:
        """Whether the handler writes it, or is running and may yet turn out to."""
        if dependency in self._written or dependency in self._watch.written:
            return True
        is_unjudged = self._runs and dependency.name not in self._evidence
        return bool(is_unjudged and dependency.name in self._unwatched())

    def _rebase(self) -> None:
        code = hashed(self._versions, [source.code for source in self._sources])
        if code != self._code:
            self._code, self._loaded = code, {}
            stored = self._manifests.written(self._capability, code)
            self._written = {self._located(name): each for name, each in stored.items()}
        states = {each: state for s in self._sources for each, state in s.states.items()}
        if self._loaded:
            for each in filter(self._is_its_own, list(states)):
                states[each] = self._loaded.get(each, ABSENT)
        # A file that it writes counts as it was when the handler first began to.
        states |= {each: it.state for each, it in self._written.items() if it.state}
        states |= {e: ABSENT for e, it in self._written.items() if not it.state and e in states}
        self._loaded = states
        counted = [(each.kind, Path(each.name).name, state) for each, state in states.items()]
        base = hashed(code, sorted(each for each in counted if each[2] != ABSENT))[:_BASE_CHARS]
        if base != self._base:
            self._base, self._era = base, self._era + 1
            self._choose_manifest()

    def _follow_edits(self) -> None:
        edited = [each for each, state in self._manifest.items() if state_of(each) != state]
        for each in filter(self._watch.written.__contains__, edited):
            self._note_written(each, is_certain=True)
        if any(not self._is_its_own(each) for each in edited):
            self._era += 1
            self._edited.update(edited)
            self._choose_manifest()

    def _choose_manifest(self) -> None:
        """Take a stored one that matches, or else make one of the same dependencies."""
        known = dict(self._stored_as)
        for name, stored in self._manifests.of(self._capability, self._base, self._spoiled):
            states = {self._located(each): state for each, state in stored}
            paths = dict(zip(states, dict(stored), strict=False))
            is_whole = len(states) == len(stored)
            counted = {each: s for each, s in states.items() if each not in self._written}
            if name and is_whole and all(state_of(e) == state for e, state in counted.items()):
                self._stored_as = known | paths
                self._adopt(name, counted, is_stored=True)
                break
            known = known or paths
        else:
            self._stored_as = known
            self._adopt(self._base, {}, is_stored=True)
        missing = self._stored_as.keys() - self._manifest.keys() - self._written.keys()
        self._extend({each: state_of(each) for each in missing})
        self._edited.update(e for e, s in self._manifest.items() if in_memory.get(e, s) != s)

    def _adopt(self, name: str, manifest: States, *, is_stored: bool) -> None:
        self.name, self._manifest, self._is_stored = name, manifest, is_stored
        self._is_first = is_stored and self._manifests.note(self._capability, self._base, name)

    def _extend(self, more: States) -> None:
        if not more:
            return
        name = self._new_name() if self.name == self._base else self.name
        stored = {self._stored_as[each]: state for each, state in more.items()}
        self._manifest.update(more)
        if not self._is_stored:
            return
        if not self._manifests.extend(self._capability, self._base, name, stored):
            # The stored manifest is now too short to vouch for any answer.
            self._adopt(self._new_name(), self._manifest, is_stored=False)
        elif name != self.name:
            self._adopt(name, self._manifest, is_stored=True)

    def _new_name(self) -> str:
        return f"{self._base}.{secrets.token_hex(_SUFFIX_BYTES)}"

    def _learn(self) -> None:
        unheard, kept = self._watch.unheard, watch.kept[self._kept_heard :]
        self._kept_heard += len(kept)
        reads = [unheard.popleft() for _ in range(len(unheard))]
        own = len(reads)
        reads += [read for read, its in kept if self._shares(read) and read.dependency not in its]
        more: States = {}
        is_behind = False
        for place, (dependency, state, is_relative, _) in enumerate(reads):
            is_loaded = self._loaded.get(dependency) == state
            if dependency in self._watch.written:
                self._note_written(dependency, is_certain=True)
            if dependency in self._written or (is_loaded and dependency.kind != "file"):
                continue
            if is_loaded and place >= own:
                continue
            now = state_of(dependency)
            if dependency not in self._manifest:
                self._stored_as[dependency] = self._portable(dependency, is_relative)
                more[dependency] = now
            is_edited = {state, self._manifest.get(dependency, now)} != {now}
            if is_edited and not self._is_its_own(dependency):
                self._edited.add(dependency)
                is_behind = True
        for each in filter(self._watch.written.__contains__, list(self._loaded)):
            self._note_written(each, is_certain=True)
        self._extend(more)
        if is_behind:
            self._era += 1
            self._follow_edits()

    def _shares(self, read: Read) -> bool:
        """Whether another handler of this process may have read it on this one's behalf."""
        if read.dependency.kind in ("module", "package"):
            return any(source.imports_by_name for source in self._sources) and (
                not read.is_at_load or any(map(self._covers, read.keepers))
            )
        return any(map(self._covers, read.keepers))

    def _weigh(self, run: Run, *, is_complete: bool) -> None:
        """A file that changes in every run, or in many, is one that the handler writes."""
        for path, before in run.stamps.items():
            if (after := stamp(path)) == before and not is_complete:
                continue
            file, evidence = Dependency("file", path), self._evidence.setdefault(path, _Evidence())
            if after == before:
                evidence.was_left_alone = True
            elif len(evidence.stamps) < _CHANGES_OF_A_WRITTEN_FILE:
                evidence.stamps.add(after)
            is_certain = len(evidence.stamps) >= _CHANGES_OF_A_WRITTEN_FILE
            if is_certain or not evidence.was_left_alone:
                self._note_written(file, is_certain=is_certain)
            elif file in self._written and not self._written[file].is_certain:
                del self._written[file]
                self._manifests.note_written(self._capability, self._code, self._name(file), None)
                with self._changing():
                    self._rebase()
                    if file in self._watch.seen:
                        self._hear_of(Path(path))
                        self._choose_manifest()

    def _hear_of(self, path: Path) -> None:
        file = Dependency("file", os.path.abspath(path))  # noqa: PTH100
        self._watch.unheard.append(Read(file, state_of(file), not path.is_absolute()))

    def _note_written(self, dependency: Dependency, *, is_certain: bool) -> None:
        known = self._written.get(dependency)
        if known and known.is_certain >= is_certain:
            return
        written = self._written[dependency] = Written(self._loaded.get(dependency), is_certain)
        self._manifest.pop(dependency, None)
        self._manifests.note_written(self._capability, self._code, self._name(dependency), written)

    def _name(self, dependency: Dependency) -> str:
        return self._portable(dependency, is_relative=False)

    def _anchors(self) -> dict[str, Path]:
        folders = {f"folder{n}": s.folder for n, s in enumerate(self._sources) if s.folder}
        return {**folders, "start": self._start}

    def _portable(self, dependency: Dependency, is_relative: bool) -> str:
        kind, name = dependency
        if dependency.is_path and is_relative:
            return f"{kind}:start:{os.path.relpath(name, self._start)}"
        for anchor, folder in self._anchors().items() if dependency.is_path else ():
            is_spelled = any(source.spells(folder) for source in self._sources)
            if Path(name).is_relative_to(folder) and not is_spelled:
                return f"{kind}:{anchor}:{os.path.relpath(name, folder)}"
        return f"{kind}::{name}"

    def _located(self, stored: str) -> Dependency:
        kind, anchor, name = stored.split(":", 2)
        folder = self._anchors().get(anchor)
        return Dependency(kind, os.path.normpath(folder / name) if folder else name)
