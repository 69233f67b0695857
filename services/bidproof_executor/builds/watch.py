"""Sees, through an audit hook, which files and modules an agent's own code uses.

The hook runs on any thread, and in forked children, so it takes no lock.
"""

import dis
import glob
import os
import re
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from types import CodeType, FrameType
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from bidproof_executor.builds import packages
from bidproof_executor.builds.dependencies import (
    Dependency,
    States,
    in_memory,
    stamp,
    stored_state,
)
from bidproof_executor.builds.mentions import Mentions
from bidproof_executor.builds.reach import can_change

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
# The machine's own files, a job's, and secrets.
_IRRELEVANT = re.compile(
    r"^/(proc|sys|dev(?!/shm)|(var/)?run/secrets|usr/share/(zoneinfo|locale|ca-certificates))(/|$)"
    r"|^/(etc|usr/lib)/(ssl|pki|hosts|resolv|localtime|timezone|mime|os-release|passwd|machine-id)"
    r"|/(bidproof-job-[^/]*|__pycache__|\.ssh|\.aws|\.?netrc|\.?token)(/|$)"
    r"|\.(creds|pem|crt)$"
)
# They read code in order to run it or to show it, or clear up.
_MACHINERY = re.compile(
    r"_frozen_importlib|importlib\.(_boot|metadata)|zipimport|linecache|tokenize"
)
_GLOBBING = re.compile(r"\b(glob|rglob|_iterdir|_select_from|_iterate_directories|rmtree)\b")
_UNNAMED = re.compile(r"(Thread|ThreadPoolExecutor)-\d")
_MOST_WRITTEN = 100_000
_MOST_UNWATCHED = 100
_STORE_GLOBAL, _IMPORT_NAME = dis.opmap["STORE_GLOBAL"], dis.opmap["IMPORT_NAME"]


class Place(NamedTuple):
    """A line of the user's code that was running."""

    code: CodeType
    line: int
    is_import_statement: bool = False


class Read(NamedTuple):
    dependency: Dependency
    state: str
    # Whether it was named from the working directory.
    is_relative: bool = False
    # The code that may have kept what was read, for other handlers to use.
    keepers: tuple[Place, ...] = ()

    @property
    def is_at_load(self) -> bool:
        return any(place.code.co_name == "<module>" for place in self.keepers)


class WrittenPaths:
    """Files that a handler has written, folders that it has made, and listings that this alters."""

    def __init__(self) -> None:
        self.names: dict[str, None] = {}

    def __contains__(self, dependency: Dependency) -> bool:
        if dependency.kind not in ("file", "listing"):
            return False
        path = Path(dependency.name)
        name = str(path.parent / "*") if dependency.kind == "listing" else dependency.name
        return name in self.names or any(str(each) in self.names for each in path.parents)

    def add(self, path: str) -> None:
        if len(self.names) > _MOST_WRITTEN:  # mostly temporary files, long gone
            for old in list(self.names)[: _MOST_WRITTEN // 2]:
                self.names.pop(old, None)
        for name in (path, str(Path(glob.escape(path)).parent / "*")):
            self.names.pop(name, None)
            self.names[name] = None


@dataclass(eq=False)
class Watch:
    """What one handler, or one file as it loads, has been seen to use."""

    covers: Callable[[Place], bool] = lambda place: False
    unheard: deque[Read] = field(default_factory=deque)
    seen: States = field(default_factory=dict)
    written: WrittenPaths = field(default_factory=WrittenPaths)
    # Files that may be written unseen in any run, as by SQLite.
    unwatched: set[str] = field(default_factory=set)


@dataclass(eq=False)
class Visit:
    """One run under a watch."""

    watch: Watch
    began_at: float = field(default_factory=time.time)
    # The stamp, beforehand, of each file that may be written unseen.
    stamps: dict[str, object] = field(default_factory=dict)
    # Of the process that did the run.
    memory: States = field(default_factory=lambda: in_memory)
    # That process had code which has since been replaced.
    is_outdated: bool = False

    def may_write(self, path: str, stamp_before: object) -> None:
        self.stamps.setdefault(path, stamp_before)
        if len(self.watch.unwatched) < _MOST_UNWATCHED:
            self.watch.unwatched.add(path)


current: ContextVar[Visit | None] = ContextVar("bidproof_visit", default=None)
running: set[Visit] = set()
# The whole process's, as its handlers share its modules. Each with what its reader writes.
kept: list[tuple[Read, WrittenPaths]] = []
_ever_kept: set[Read] = set()
_busy = threading.local()


@contextmanager
def watching(visit: Visit | None) -> Iterator[None]:
    token = current.set(visit)
    if visit:
        running.add(visit)
    try:
        yield
    finally:
        running.discard(visit)
        with suppress(ValueError):  # a coroutine is being collected elsewhere
            current.reset(token)


@cache
def start() -> None:
    packages.author_of(__file__)
    sys.addaudithook(_hear)


def _hear(event: str, arguments: tuple[Any, ...]) -> None:
    if (listener := _LISTENERS.get(event)) is None or getattr(_busy, "is_set", False):
        return
    if not running and event != "exec":
        return
    try:
        _busy.is_set = True
        listener(_Event(sys._getframe(1)), *arguments)
    except Exception:  # it would be raised in the handler, at a call that has no fault
        return
    finally:
        _busy.is_set = False


class _Event:
    def __init__(self, frame: FrameType | None) -> None:
        self.frames: list[FrameType] = []
        # Who asked, leaving Python's own library aside, and through which of its frames.
        self.author, self.through = "python", list[FrameType]()
        self._top: FrameType | None = frame

    def visits(self) -> list[Visit]:
        frame, self._top = self._top, None
        is_ours = False
        while frame:
            author = packages.author_of(frame.f_code.co_filename)
            if self.author == "python":
                self.author = author
                self.through += [frame] * (author == "python")
            if author == "user":
                self.frames.append(frame)
            is_ours |= author == "bidproof"
            frame = frame.f_back
        if self.author == "bidproof":
            return []
        if visit := current.get():
            return [visit]
        # A handler's own threads do not inherit its context.
        places = [Place(frame.f_code, frame.f_lineno) for frame in self.frames]
        if not (places or is_ours) and _UNNAMED.match(threading.current_thread().name):
            return list(running)  # any of them may have handed it a library's function
        return [visit for visit in list(running) if any(map(visit.watch.covers, places))]

    def is_machinery(self) -> bool:
        return any(_MACHINERY.match(f.f_globals.get("__name__", "")) for f in self.through)

    def note(self, visits: list[Visit], states: States, is_relative: bool = False) -> None:
        for dependency, state in states.items():
            if dependency.kind in ("file", "listing"):
                in_memory[dependency] = state
            read = Read(dependency, state, is_relative, tuple(self._keepers()))
            is_kept = read.keepers or dependency.kind in ("module", "package")
            if is_kept and read not in _ever_kept:
                _ever_kept.add(read)
                kept.append((read, visits[0].watch.written))
            for watch in (visit.watch for visit in visits):
                if watch.seen.get(dependency) != state:
                    watch.seen[dependency] = state
                    watch.unheard.append(read)

    def _keepers(self) -> Iterator[Place]:
        for frame in filter(_may_keep, self.frames):
            is_import = frame.f_code.co_code[frame.f_lasti] == _IMPORT_NAME
            yield Place(frame.f_code, frame.f_lineno, is_import)


def _may_keep(frame: FrameType) -> bool:
    """Whether it is a module's own code, a method, a cached function, or one that has state."""
    code, names = frame.f_code, frame.f_globals
    if code.co_name == "<module>":
        return names.get("__name__") != "__main__"
    if code.co_freevars or code.co_varnames[:1] in (("self",), ("cls",)):
        return True
    own = names.get(code.co_name)
    return (
        getattr(own, "__code__", None) is not code
        or _STORE_GLOBAL in code.co_code[::2]
        or any(can_change(names.get(name)) for name in code.co_names)
    )


def _path(given: object) -> str | None:
    if not isinstance(given, str | bytes | os.PathLike):
        return None
    path = os.path.abspath(os.fsdecode(given))  # noqa: PTH100
    if _IRRELEVANT.search(path) or packages.author_of(path) != "user":
        return None
    return path


def _note_path(event: _Event, visits: list[Visit], kind: str, given: Any, path: str) -> None:
    dependency = Dependency(kind, path)
    if visits := [visit for visit in visits if dependency not in visit.watch.written]:
        is_relative = not Path(os.fsdecode(given)).is_absolute()
        event.note(visits, {dependency: stored_state(dependency)}, is_relative)


def _on_open(event: _Event, given: object, mode: object, flags: int) -> None:
    if not (visits := event.visits()) or event.is_machinery() or not (path := _path(given)):
        return
    if os.path.isdir(path):  # noqa: PTH112
        return
    for visit in visits:
        if flags & _WRITING:
            visit.watch.written.add(path)
        elif Dependency("file", path) not in visit.watch.seen and _is_newer(path, visit.began_at):
            # A child process or a library in C may have made it for this run.
            visit.may_write(path, "other")
    _note_path(event, visits, "file", given, path)


def _is_newer(path: str, moment: float) -> bool:
    try:
        return moment < Path(path).stat().st_mtime <= time.time()
    except OSError:
        return False


def _on_written(event: _Event, given: object, *_: object) -> None:
    if (visits := event.visits()) and not event.is_machinery() and (path := _path(given)):
        for visit in visits:
            visit.watch.written.add(path)


def _on_listing(event: _Event, given: Any) -> None:
    visits, given = event.visits(), "." if given is None else given
    if not visits or event.is_machinery() or not (path := _path(given)):
        return
    # A pattern has been noted already, and libraries search the import path for plugins.
    is_search = event.author != "user" and path in sys.path
    if not is_search and not any(_GLOBBING.search(f.f_code.co_name) for f in event.through):
        _note_path(event, visits, "listing", given, f"{glob.escape(path)}/*")


def _on_glob(event: _Event, pattern: Any, recursive: object, root: Any, *_: object) -> None:
    given = Path(glob.escape(os.fsdecode(root or "")), os.fsdecode(pattern))
    if (visits := event.visits()) and (path := _path(Path(glob.escape(str(Path.cwd())), given))):
        _note_path(event, visits, "listing", given, path)


def _on_exec(event: _Event, code: object) -> None:
    if not isinstance(code, CodeType) or not code.co_filename.endswith(".py"):
        return
    file = os.path.abspath(code.co_filename)  # noqa: PTH100
    author = packages.author_of(file)
    if author == "user" and Path(file).is_file():
        module = Dependency("module", file)
        in_memory[module] = stored_state(module)
        if running and (visits := event.visits()) and event.author == "user":
            mentions = Mentions()
            mentions.add_module(Path(file))
            event.note(visits, mentions.states())
    elif author == "package" and running and (name := packages.package_of(file)):
        package = Dependency("package", name)
        if package not in in_memory and (visits := event.visits()) and event.author == "user":
            in_memory[package] = stored_state(package)
            event.note(visits, {package: in_memory[package]})


def _on_database(event: _Event, given: Any) -> None:
    name = os.fsdecode(given)
    name = unquote(urlsplit(name).path) if name.startswith("file:") else name
    if name not in ("", ":memory:") and (visits := event.visits()) and (path := _path(name)):
        for visit in visits:
            visit.may_write(path, stamp(path))
        _note_path(event, visits, "file", name, path)


def _on_process(event: _Event, program: object, argv: Any, folder: Any, *_: object) -> None:
    visits = event.visits()
    for argument in argv if visits and event.author == "user" else ():
        for word in {os.fsdecode(argument), *os.fsdecode(argument).split()[:20]}:
            given = Path(os.fsdecode(folder or ""), word)
            if os.path.isfile(given) and (path := _path(given)):  # noqa: PTH113
                for visit in visits:
                    visit.stamps.setdefault(path, stamp(path))
                _note_path(event, visits, "file", given, path)


_LISTENERS: dict[str, Callable[..., None]] = {
    "open": _on_open,
    "os.rename": lambda event, source, target, *_: _on_written(event, target),
    "os.remove": _on_written,
    "tempfile.mkdtemp": _on_written,
    "os.listdir": _on_listing,
    "os.scandir": _on_listing,
    "glob.glob/2": _on_glob,
    "pathlib.Path.glob": lambda event, path, pattern: _on_glob(event, pattern, True, path),
    "pathlib.Path.rglob": lambda event, path, pattern: _on_glob(event, f"**/{pattern}", True, path),
    "exec": _on_exec,
    "sqlite3.connect": _on_database,
    "subprocess.Popen": _on_process,
}
