"""A hash of a live function, and of all the code and values that it can reach."""

import copyreg
import dis
import hashlib
import inspect
import io
import marshal
import re
import sys
from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import PurePath
from types import CellType, CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

from bidproof_executor.builds import packages, probes
from bidproof_executor.builds.dependencies import hashed
from bidproof_executor.builds.mentions import Mentions

_PLAIN = (str, bytes, int, float, complex, bool, type(None), type(...), range)
# What these modules' objects hold is the state of a process, and never a setting.
_PLUMBING = {
    *("_thread", "threading", "asyncio", "_asyncio", "uvloop", "concurrent", "multiprocessing"),
    *("queue", "_queue", "socket", "ssl", "selectors", "subprocess", "logging", "structlog"),
    *("weakref", "_weakrefset", "_abc", "_contextvars", "os", "tempfile", "_pytest", "nats"),
    *("httpcore", "urllib3", "tqdm", "IPython", "ipykernel", "socketserver"),
}
_SECRET = re.compile(r"(api_?key|(access|auth|api)_token|(client|api)_secret|secret_key)$", re.I)
_NOT_OF_A_CLASS = re.compile(
    r"__(module|dict|weakref|firstlineno|slotnames|pydantic_\w+|signature)__"
)
_DEEPEST = 60
_LONG = 1000

# Given a key, the thing that it names, and its hash now: the hash that counts.
Recall = Callable[[Hashable, object, str], str]


@dataclass(frozen=True)
class _Code:
    digest: str
    codes: tuple[CodeType, ...]
    globals: tuple[str, ...]
    names: frozenset[str]
    texts: frozenset[str]
    assigned: frozenset[str]
    imports: tuple[tuple[int, str], ...]


class Fingerprint:
    def __init__(self, function: object, recall: Recall) -> None:
        self.codes: set[CodeType] = set()
        self.mentions = Mentions()
        self.imports: set[str] = set()
        self.probing: list[FunctionType] = []
        # What a run could change: each object, and each variable with its name.
        self.changeable: dict[Hashable, tuple[object, str | None]] = {}
        self.assigned: set[str] = set()
        self._recall = recall
        self._done: dict[int, tuple[object, str]] = {}
        self._depth = 0
        self.digest = self._of(function)

    def _of(self, value: Any, *, is_named: bool = False) -> str:
        if type(value) in _PLAIN:
            return hashed(hex(value) if type(value) is int else value)
        if id(value) not in self._done:
            self._done[id(value)] = (value, "itself")
            self._depth += 1
            try:
                digest = hashed(*self._parts(value)) if self._depth < _DEEPEST else "deep"
            except Exception:  # anyone's code may run here
                digest = hashed(type(value).__qualname__)
            finally:
                self._depth -= 1
            self._done[id(value)] = (value, self._recall(id(value), value, digest))
        if is_named and not isinstance(value, FunctionType | ModuleType | MethodType | PurePath):
            self.changeable[id(value)] = (value, None)
        return self._done[id(value)][1]

    def _parts(self, value: Any) -> Iterator[object]:
        kind = type(value)
        if kind in (list, tuple, dict, set, frozenset) and len(value) > _LONG:
            with suppress(ValueError):
                yield hashlib.sha256(marshal.dumps(value, 2)).hexdigest()
                return
        if kind in (list, tuple):
            yield kind.__name__, [self._of(each) for each in list(value)]
        elif kind in (dict, MappingProxyType):
            yield [(self._of(key), self._of(each)) for key, each in list(value.items())]
        elif isinstance(value, set | frozenset):
            yield sorted(map(self._of, list(value)))
        elif kind is FunctionType:
            yield from self._function(value)
        elif kind is MethodType:
            yield self._of(value.__func__), self._of(value.__self__, is_named=True)
        elif kind is partial:
            given = (*value.args, *value.keywords.values())
            yield self._of(value.func), list(value.keywords), self._all_named(given)
        elif isinstance(value, ModuleType):
            yield from self._module(value)
        elif isinstance(value, type):
            yield from self._class(value)
        elif isinstance(value, property):
            yield self._of(value.fget)
        elif kind.__module__ == "functools" or kind in (staticmethod, classmethod):
            yield self._of(getattr(value, "__wrapped__", None) or value.func)
        else:
            yield from self._instance(value)

    def _all_named(self, values: Any) -> list[str]:
        return [self._of(each, is_named=True) for each in values]

    def _function(self, function: FunctionType) -> Iterator[object]:
        code = function.__code__
        is_users = packages.author_of(code.co_filename) == "user"
        # A library's function may still wrap the user's, or hold the user's settings.
        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        if is_users:
            yield from self._own_code(function, cells)
        else:
            self.imports.add(function.__module__ or "")
            yield function.__qualname__
        for name, cell in cells.items():
            with suppress(ValueError):  # it has no value yet
                yield self._variable(id(cell), cell, name, cell.cell_contents)

    def _own_code(self, function: FunctionType, cells: dict[str, CellType]) -> Iterator[object]:
        code, scope = _read(function.__code__), function.__globals__
        self.codes.update(code.codes)
        self.assigned |= code.assigned
        self.mentions.names |= code.names
        self.mentions.texts |= code.texts
        for level, name in code.imports:
            package = (scope.get("__package__") or "").rsplit(".", max(level - 1, 0))[0]
            self.imports.add(f"{package}.{name}" if level else name)
        defaults = (*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values())
        yield code.digest, self._all_named(defaults), self._of(vars(function))
        if self._depth > 1:  # these may be sent to a model, as those of a tool are
            yield inspect.getdoc(function), self._of(function.__annotations__)
        if code.names & probes.TESTS:
            self.probing.append(function)
        names = code.globals
        if code.names & {"globals", "eval"}:  # it may reach any function, or a name that it spells
            spelled = (n for n, v in list(scope.items()) if n in code.texts or _is_own(v, scope))
            names += tuple(sorted(spelled))
        for name in names:
            if name in scope and name not in ("__file__", "__name__"):
                yield name, self._variable((id(scope), name), scope, name, scope[name])
        values = [scope.get(name) for name in names]
        for cell in cells.values():
            with suppress(ValueError):
                values.append(cell.cell_contents)
        yield from self._attributes(values, code)

    def _attributes(self, values: list[object], code: _Code) -> Iterator[object]:
        """What the code may take from the user's modules among these values."""
        seen: list[object] = []
        while values:
            module = values.pop()
            if isinstance(module, ModuleType) and module not in seen and _is_users(module):
                seen.append(module)
                scope = vars(module)
                wanted = set(scope) if "getattr" in code.names else code.names & set(scope)
                for name in sorted(each for each in wanted if not each.startswith("__")):
                    values.append(scope[name])
                    yield name, self._variable((id(scope), name), scope, name, scope[name])

    def _variable(self, key: Hashable, holder: object, name: str, value: object) -> str:
        if isinstance(value, str):
            if _SECRET.search(name):
                return "secret"
            self.mentions.texts.add(value)
        self.changeable[key] = (holder, name)
        return self._recall(("variable", key), holder, self._of(value, is_named=True))

    def _module(self, module: ModuleType) -> Iterator[object]:
        self.imports.add(module.__name__)
        yield module.__name__

    def _class(self, kind: type) -> Iterator[object]:
        yield kind.__name__
        if not _is_users(sys.modules.get(kind.__module__)) or kind.__module__ == "builtins":
            self.imports.add(kind.__module__)
            return
        yield [self._of(base) for base in kind.__bases__]
        if hasattr(kind, "model_json_schema"):
            with suppress(Exception):
                yield kind.model_json_schema()
        for name, member in list(vars(kind).items()):
            if not _NOT_OF_A_CLASS.fullmatch(name):
                yield name, self._of(member, is_named=not name.startswith("__"))

    def _instance(self, value: Any) -> Iterator[object]:
        kind = type(value)
        yield self._of(kind)
        home = kind.__module__.partition(".")[0]
        if home in _PLUMBING or isinstance(value, io.IOBase):
            return
        if home in packages.OURS and not (callable(value) or hasattr(kind, "model_fields")):
            return
        if home == "torch" and hasattr(kind, "detach"):  # its pickle holds an address
            value = value.detach().cpu().float().numpy()
        with suppress(TypeError, ValueError, BufferError):
            if "O" not in (view := memoryview(value)).format:
                content = view if view.c_contiguous else view.tobytes()
                yield view.format, view.shape, hashlib.sha256(content).hexdigest()
                return
        try:
            reducer = copyreg.dispatch_table.get(kind)
            reduced = reducer(value) if reducer else value.__reduce_ex__(4)
        except Exception:
            reduced = (None, (), getattr(value, "__dict__", None))
        if isinstance(reduced, str):
            self.imports.add(getattr(value, "__module__", None) or "")
            yield reduced
            return
        _, arguments, state, items, pairs = (*reduced, None, None, None)[:5]
        yield self._of(arguments), self._of(list(items or ())), self._of(list(pairs or ()))
        if not isinstance(state, dict):
            yield self._of(state)
            return
        is_users = _is_users(sys.modules.get(kind.__module__))
        for name, each in list(state.items()):
            if not _SECRET.search(str(name)):
                yield self._of(name), self._of(each, is_named=is_users)


def _is_users(module: ModuleType | None) -> bool:
    if module is None or module.__name__ == "__main__":
        return True
    if file := vars(module).get("__file__"):
        return packages.author_of(file) == "user"
    if folders := list(vars(module).get("__path__", ())):
        return packages.author_of(folders[0]) == "user"
    return module.__name__.partition(".")[0] not in sys.stdlib_module_names


def _is_own(value: object, scope: dict[str, Any]) -> bool:
    return isinstance(value, FunctionType) and value.__globals__ is scope


@lru_cache(maxsize=4096)
def _read(code: CodeType) -> _Code:
    """Leaves out the file's name and the lines' numbers, which differ from cell to cell."""
    inner = [_read(each) for each in code.co_consts if isinstance(each, CodeType)]
    # A blank line or a comment can add a NOP, and so move every jump.
    steps = [s for s in dis.get_instructions(code) if s.opname not in ("NOP", "EXTENDED_ARG")]
    offsets = [step.offset for step in steps]
    jumps = {*dis.hasjrel, *dis.hasjabs}

    def argument(step: dis.Instruction) -> object:
        if step.opcode in jumps:
            return bisect_left(offsets, step.argval)
        if step.opcode in dis.hasconst:
            return _constant(code.co_consts[step.arg or 0])
        return step.argval if isinstance(step.argval, str) else step.arg

    handlers = [
        [bisect_left(offsets, offset) for offset in (entry.start, entry.end, entry.target)]
        for entry in getattr(dis.Bytecode(code), "exception_entries", ())
    ]
    parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    imports = [
        (steps[at - 2].argval, f"{step.argval}.{name}".strip("."))
        for at, step in enumerate(steps)
        if step.opname == "IMPORT_NAME"
        for name in steps[at - 1].argval or [""]
    ]

    def named_by(*operations: str) -> list[str]:
        return [step.argval for step in steps if step.opname in operations]

    loaded = named_by("LOAD_GLOBAL", "LOAD_NAME") + [n for each in inner for n in each.globals]
    texts = frozenset(each for each in code.co_consts if isinstance(each, str))
    assigned = frozenset(named_by("STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR"))
    return _Code(
        digest=hashed(parameters, [(s.opname, argument(s)) for s in steps], handlers),
        codes=(code, *(one for each in inner for one in each.codes)),
        globals=tuple(dict.fromkeys(loaded)),
        names=frozenset(code.co_names).union(*(each.names for each in inner)),
        texts=texts.union(*(each.texts for each in inner)),
        assigned=assigned.union(*(each.assigned for each in inner)),
        imports=(*imports, *(one for each in inner for one in each.imports)),
    )


def _constant(value: object) -> object:
    if isinstance(value, CodeType):
        return _read(value).digest
    if isinstance(value, frozenset):  # its order differs from process to process
        return sorted(ascii(_constant(each)) for each in value)
    return tuple(map(_constant, value)) if isinstance(value, tuple) else value
