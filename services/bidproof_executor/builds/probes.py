"""The files that code reads only if they exist. No audit event tells of such a test."""

import ast
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any

TESTS = {"exists", "is_file", "isfile"}
_READS = {"read_text", "read_bytes", "open"}
_JOINS = {"Path", "join", "joinpath", "str"}
_DEEPEST = 20


def probed_in(trees: Iterable[ast.AST], values: Mapping[str, Any]) -> Iterator[Path]:
    """One that is tested and never read is left out: it is a signal, such as to go on."""
    for tree in trees:
        nodes = list(ast.walk(tree))
        calls = [node for node in nodes if isinstance(node, ast.Call)]
        if not any(_name(call) in TESTS for call in calls):
            continue
        paths = _Paths(nodes, values)
        tested, read = set[Path](), set[Path]()
        for call in calls:
            owner = [call.func.value] if isinstance(call.func, ast.Attribute) else []
            if _name(call) in TESTS:
                tested.update(paths.of([*owner, *call.args]))
            elif _name(call) not in _JOINS:
                read.update(paths.of([*owner * (_name(call) in _READS), *call.args[:1]]))
        yield from tested & read


def _name(call: ast.Call) -> str:
    return getattr(call.func, "attr", None) or getattr(call.func, "id", "")


class _Paths:
    """Works out the usual ways of spelling a path, and runs none of the user's code."""

    def __init__(self, nodes: list[ast.AST], values: Mapping[str, Any]) -> None:
        self._values = values
        self._assigned = {
            node.targets[0].id: node.value
            for node in nodes
            if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name)
        }

    def of(self, nodes: list[ast.expr]) -> Iterator[Path]:
        for node in nodes:
            with suppress(ValueError, OSError):
                yield self._path(node, _DEEPEST)

    def _path(self, node: ast.expr, depth: int) -> Path:
        def path(inner: ast.expr) -> Path:
            return self._path(inner, depth - 1)

        match node if depth else None:
            case ast.Constant(value=str(text)):
                return Path(text)
            case ast.Name(id=name) if isinstance(self._values.get(name), str | PurePath):
                return Path(self._values[name])
            case ast.Name(id=name) if name in self._assigned:
                return path(self._assigned[name])
            case ast.BinOp(left=left, op=ast.Div(), right=right):
                return path(left) / path(right)
            case ast.Attribute(value=inner, attr="parent"):
                return path(inner).parent
            case ast.Call(func=ast.Attribute(value=inner, attr="with_name"), args=[name]):
                return path(inner).with_name(str(path(name)))
            case ast.Call(func=ast.Attribute(value=inner, attr="resolve" | "absolute")):
                return path(inner).absolute()
            case ast.Call(func=ast.Attribute(value=inner, attr="joinpath"), args=parts):
                return path(inner).joinpath(*map(path, parts))
            case ast.Call(args=[_, *_] as parts) as call if _name(call) in {*_JOINS, "abspath"}:
                return Path(*map(path, parts))
            case ast.Call(args=[inner]) as call if _name(call) == "dirname":
                return path(inner).parent
        raise ValueError
