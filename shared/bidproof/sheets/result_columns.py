"""Lays results out as columns: the input's, then the output's, then the task's."""

import heapq
from collections.abc import Collection, Iterable, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Any, NamedTuple

from bidproof.protocol.pointers import with_part

# Past this many keys, outputs share one column of JSON.
MAX_OUTPUT_COLUMNS = 200
# And so do inputs, once they have this many more keys between them than the widest one has.
MAX_SPARSE_INPUT_COLUMNS = 1000
_MAX_NEIGHBOURS = 200_000

# A result's "input", "output" and "task".
Parts = dict[str, Any]


class Column(NamedTuple):
    part: str
    key: str | None  # None for the whole of the part

    def cell(self, parts: Parts) -> Any:
        value = parts[self.part]
        return value if self.key is None else _fields(self.part, value).get(self.key)


def cells_of(parts: Parts, columns: Iterable[Column]) -> list[Any]:
    fields = {part: _fields(part, value) for part, value in parts.items()}
    return [parts[part] if key is None else fields[part].get(key) for part, key in columns]


class ResultColumns:
    """Is complete only after the last result, which may bring a new column."""

    def __init__(self, input_columns: Sequence[str] = ()) -> None:
        self._given = input_columns
        self._keys = {part: _Keys() for part in ("input", "output", "task")}
        self._widest_input = len(input_columns)

    def add(self, result: dict[str, Any]) -> Parts:
        parts = {"input": result.get("input"), "output": _output(result)}
        parts["task"] = _outcome(result)
        fields = {part: _fields(part, value) for part, value in parts.items()}
        self._widest_input = max(self._widest_input, len(fields["input"]))
        self._keys["input"].add(fields["input"], self._widest_input + MAX_SPARSE_INPUT_COLUMNS)
        self._keys["output"].add(fields["output"], MAX_OUTPUT_COLUMNS)
        self._keys["task"].add(fields["task"], MAX_OUTPUT_COLUMNS)
        return parts

    def by_name(self) -> dict[str, Column]:
        """In their order. A name that is taken gets its part as a prefix."""
        columns: dict[str, Column] = {}
        # The task's fields are named before the output's, so no agent can supply `status`.
        for part in ("input", "task", "output"):
            for key in self._keys[part].in_order(self._given if part == "input" else ()):
                name = part if key is None else key
                while name in columns:
                    name = f"{part}.{name}"
                columns[name] = Column(part, key)
        order = list(self._keys)
        return dict(sorted(columns.items(), key=lambda column: order.index(column[1].part)))


class _Keys:
    """The keys of many objects, in the order that those agree on though each may lack some."""

    def __init__(self) -> None:
        self._first_seen: dict[str, int] = {}
        self._neighbours: set[tuple[str, str]] = set()
        self._in_all: list[str] | None = None
        self._last: list[str] = []
        self._are_too_many = False
        self._limit = 0

    def add(self, fields: Collection[str], limit: int) -> None:
        if not fields or (keys := list(fields)) == self._last:
            return
        self._last = keys
        self._in_all = [k for k in (keys if self._in_all is None else self._in_all) if k in fields]
        if self._are_too_many:
            return
        for key in keys:
            self._first_seen.setdefault(key, len(self._first_seen))
        if len(self._neighbours) < _MAX_NEIGHBOURS:
            self._neighbours.update(pairwise(keys))
        self._are_too_many = len(self._first_seen) > limit
        self._limit = limit

    def in_order(self, first: Sequence[str]) -> list[str | None]:
        if not self._are_too_many:
            return list(dict.fromkeys([*first, *self._sorted()]))
        shared = self._in_all or []
        return [*dict.fromkeys([*first, *(shared if len(shared) <= self._limit else [])]), None]

    def _sorted(self) -> list[str]:
        """Each after those that ever preceded it. Otherwise, or if they disagree, as first seen."""
        sorter = TopologicalSorter[str](dict.fromkeys(self._first_seen, ()))
        for before, after in self._neighbours:
            sorter.add(after, before)
        try:
            sorter.prepare()
        except CycleError:
            return list(self._first_seen)
        keys: list[str] = []
        ready: list[tuple[int, str]] = []
        while sorter.is_active():
            for key in sorter.get_ready():
                heapq.heappush(ready, (self._first_seen[key], key))
            keys.append(heapq.heappop(ready)[1])
            sorter.done(keys[-1])
        return keys


def _output(result: dict[str, Any]) -> Any:
    """A dispute about some fields shows the others, which have passed their vote."""
    if (
        not (result.get("contested") and result.get("best_answer"))
        or result["status"] != "disputed"
    ):
        return result.get("output")
    output = result["best_answer"]["output"]
    for pointer in result["contested"]:
        output = with_part(output, pointer, None)
    return output


def _outcome(result: dict[str, Any]) -> dict[str, Any]:
    outcome = dict(result)
    outcome.pop("input", None)
    outcome.pop("output", None)
    if error := outcome.get("error"):
        outcome["error"] = f"{error['failure_class']}: {error['message']}"
    if outcome:
        outcome["verifiers"] = " ".join(outcome.get("verifiers", ()))
        outcome["answers"] = outcome.get("answers") or None
    for name in {"unverified", "contested"} & outcome.keys():
        outcome[name] = " ".join(outcome[name])
    if best := outcome.get("best_answer"):
        outcome["best_answer"] = best["output"]
    if files := outcome.get("output_files"):
        outcome["output_files"] = "\n".join(file.get("path", name) for name, file in files.items())
    return outcome


def _fields(part: str, value: Any) -> dict[str, Any]:
    if value is None:
        return {}
    return value if isinstance(value, dict) else {part: value}
