"""The source of a handler that has no file to go by, as in a notebook or a test.

A handler may change what it reaches: a list of calls, a counter, a cache. So each such value is
looked at before and after runs. While only runs have changed it, its earlier hash stands.
"""

import ast
import inspect
import textwrap
import threading
from collections.abc import Hashable
from dataclasses import dataclass
from pathlib import Path
from types import FunctionType

from bidproof_executor.builds import packages, watch
from bidproof_executor.builds.allowance import Allowance
from bidproof_executor.builds.fingerprint import Fingerprint
from bidproof_executor.builds.probes import probed_in
from bidproof_executor.builds.sources import Source, spelled_in

_MOST_REMEMBERED = 1000


@dataclass(eq=False)
class _Value:
    # Held, so that nothing else takes its id.
    holder: object
    counted: str
    last_seen: str
    sources: int = 0
    runs: int = 0
    has_run_since_seen: bool = False


# The whole process's, since agents may share values, and are served again.
_values: dict[Hashable, _Value] = {}
_lock = threading.RLock()


class FunctionSource(Source):
    def __init__(self, function: object) -> None:
        watch.start()
        self._function = function
        self._allowance = Allowance()
        self._runs = 0
        self._digests: dict[Hashable, str] = {}
        with _lock:
            found = Fingerprint(function, self._recall)
            self._values = {}
            for key, (holder, name) in found.changeable.items():
                if name is None or name in found.assigned:
                    key = key if name is None else ("variable", key)
                    digest = self._digests[key]
                    self._values[key] = _values.setdefault(key, _Value(holder, digest, digest))
                    self._values[key].sources += 1
        self._digests.clear()
        mentions, codes = found.mentions, found.codes
        for name in sorted(found.imports | (mentions.texts if mentions.imports_by_name else set())):
            if name in found.imports or packages.find(name.partition(".")[0]):
                mentions.add_import(name)
        states = mentions.states()
        files = {each.name for each in states if each.kind == "module"}
        super().__init__(
            code=found.digest,
            states=states,
            probed={path for each in found.probing for path in _probed_by(each)},
            covers=lambda place: place.code in codes or place.code.co_filename in files,
            imports_by_name=mentions.imports_by_name,
            spells=spelled_in(mentions.texts),
        )
        self.is_fixed = not self._values

    def before_run(self) -> None:
        with _lock:
            self._look_if_idle()
            self._runs += 1
            for value in self._values.values():
                value.runs += 1

    def after_run(self) -> None:
        with _lock:
            self._runs -= 1
            for value in self._values.values():
                value.runs -= 1
                value.has_run_since_seen = True
            self._look_if_idle()

    def close(self) -> None:
        with _lock:
            for value in self._values.values():
                value.runs -= self._runs
                value.has_run_since_seen |= self._runs > 0
            if any(value.has_run_since_seen for value in self._values.values()):
                Fingerprint(self._function, self._recall)
            for key, value in self._values.items():
                value.sources -= 1
                if not value.sources and value.counted == value.last_seen:
                    del _values[key]
            self._values = {}
            unused = [key for key, value in _values.items() if not value.sources]
            for key in unused[:-_MOST_REMEMBERED]:
                del _values[key]

    def _look_if_idle(self) -> None:
        if self._values and not self._runs and self._allowance.is_left:
            with self._allowance.spending():
                Fingerprint(self._function, self._recall)
                self._digests.clear()

    def _recall(self, key: Hashable, holder: object, digest: str) -> str:
        self._digests[key] = digest
        if (value := _values.get(key)) is None:
            return digest
        if digest != value.last_seen and not (value.runs or value.has_run_since_seen):
            value.counted = digest
        value.last_seen, value.has_run_since_seen = digest, False
        return value.counted


def _probed_by(function: FunctionType) -> list[Path]:
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(function.__code__)))
        cells = inspect.getclosurevars(function).nonlocals
    except (OSError, SyntaxError, ValueError):  # its text is not to be had
        return []
    return list(probed_in([tree], {**function.__globals__, **cells}))
