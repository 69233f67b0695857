"""The statements of a Python file that can affect one of its functions."""

import ast
import copy
import re
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

from bidproof.agent.agent import Agent
from bidproof_executor.builds.dependencies import hash_syntax

_REGISTERS = {"handler", "reviewer", "bidder", "consultant"}
_TERMS = {"price", "slots", "seconds", "wait_turn", "input_fields"}
# With these, code can reach a name without spelling it.
_REFLECTION = {"globals", "eval", "exec", "modules", "__globals__", "f_globals", "__subclasses__"}
_CONSTANT = (str, bytes, int, float, tuple, frozenset, type(None), PurePath, re.Pattern)
_CODE = (FunctionType, BuiltinFunctionType, ModuleType, type)
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_IMPORTS = (ast.Import, ast.ImportFrom)


def can_change(value: object) -> bool:
    return not isinstance(value, (*_CONSTANT, *_CODE))


@dataclass(eq=False)
class Statement:
    node: ast.stmt
    lines: range
    defines: set[str]
    uses: set[str]
    # The names that it uses as the file loads, and not later.
    runs: set[str]

    @cached_property
    def words(self) -> set[str]:
        return _words(self.node)

    @cached_property
    def rebinds(self) -> set[str]:
        """The names that a call of it may change, other than through their values."""
        stated = (node.names for node in ast.walk(self.node) if isinstance(node, ast.Global))
        return set().union(*stated, self.defines if "__init_subclass__" in self.words else ())


class Outline:
    """A file that has been run, with the values that this left in `namespace`."""

    def __init__(self, source: bytes, namespace: Mapping[str, Any]) -> None:
        self.values = dict(namespace)
        tree = ast.parse(source)
        self._reads_docstrings = bool(_words(tree) & {"__doc__", "getdoc"})
        self._statements = [
            self._statement(part, range(_first_line(node), (node.end_lineno or 0) + 1))
            for node in tree.body
            if not self._is_idle(node)
            for part in _split(node)
        ]
        self._defining: defaultdict[str, list[Statement]] = defaultdict(list)
        for statement in self._statements:
            for name in statement.defines:
                self._defining[name].append(statement)
        self._affected = {each: each.defines | self._touched_by(each) for each in self._statements}

    def reached_from(self, function: object) -> tuple[list[str], list[Statement]]:
        """The function's names in the file, and its statements: all, if it has no name there."""
        names = sorted(n for n in list(self._defining) if self.values.get(n) is function)
        used = {name for statement in self._statements for name in statement.uses}
        reached = {each for each in self._statements if self._affects_all(each, used)}
        while names:
            known = set(names).union(*(each.uses for each in reached))
            more = {each for each in self._statements if self._affected[each] & known}
            if more <= reached:
                break
            reached |= more
        if not names or any(each.words & _REFLECTION for each in reached):
            return names, self._statements
        bare = [self._without_terms(each, names) for each in self._statements if each in reached]
        return names, [each for each in bare if not self._only_registers(each.node)]

    def _is_idle(self, node: ast.stmt) -> bool:
        match node:
            case ast.Expr(value=ast.Constant()):
                return not self._reads_docstrings
            case ast.If(test=ast.Compare(ast.Name("__name__"), [ast.Eq()]), orelse=[]):
                return True
        return False

    def _statement(self, node: ast.stmt, lines: range) -> Statement:
        for inner in ast.walk(node):
            if isinstance(inner, ast.Call) and self._is_about_terms(inner):
                inner.keywords = [each for each in inner.keywords if each.arg not in _TERMS]
            elif isinstance(inner, (*_FUNCTIONS, ast.ClassDef)) and ast.get_docstring(inner):
                inner.body[0] = ast.Expr(ast.Constant(ast.get_docstring(inner)))
        if isinstance(node, _FUNCTIONS):
            decorators = [each for each in node.decorator_list if not self._registers(each)]
            runs = _names(*decorators, node.args)
            return Statement(node, lines, {node.name}, runs | _names(*node.body), runs)
        uses = set() if self._only_registers(node) else _names(node)
        if isinstance(node, ast.ClassDef):
            plain = [each for each in node.body if not isinstance(each, _FUNCTIONS)]
            runs = _names(*plain, *node.decorator_list, *node.bases)
            return Statement(node, lines, {node.name}, uses, runs)
        return Statement(node, lines, set(self._defined_by(node)), uses, uses)

    def _defined_by(self, node: ast.stmt) -> Iterator[str]:
        """Nothing, for a statement that may do more than give values to the file's own names."""
        match node:
            case ast.Import(names=[alias]) | ast.ImportFrom(names=[alias]) if alias.name != "*":
                yield alias.asname or alias.name.partition(".")[0]
            case ast.Assign(targets=targets):
                yield from _plain_names(targets)
            case ast.AnnAssign(target=target) | ast.AugAssign(target=target):
                yield from _plain_names([target])
            case ast.With(items=items, body=body):
                parts = [list(self._defined_by(each)) for each in body]
                if all(parts) and all(_is_open(item.context_expr) for item in items):
                    yield from (name for part in parts for name in part)

    def _affects_all(self, statement: Statement, used: set[str]) -> bool:
        node = statement.node
        if isinstance(node, _IMPORTS) and statement.defines and not statement.defines & used:
            # Nothing uses it, so it may be there for what importing it does.
            top = (getattr(node, "module", None) or node.names[0].name).partition(".")[0]
            is_code = any(isinstance(self.values.get(n), FunctionType) for n in statement.defines)
            return not (is_code or top in sys.stdlib_module_names or top == "bidproof")
        return not statement.defines

    def _touched_by(self, statement: Statement) -> set[str]:
        """The names whose values it may change as it runs, as a decorator fills a registry."""
        touched: set[str] = set()
        seen, waiting = set(), list(statement.runs)
        while waiting:
            if (name := waiting.pop()) not in seen:
                seen.add(name)
                value = self.values.get(name)
                if can_change(value) and not isinstance(value, Agent):
                    touched.add(name)
                for called in self._defining.get(name, []) if callable(value) else []:
                    waiting += called.uses
                    touched |= called.rebinds
        return touched

    def _without_terms(self, statement: Statement, handler_names: list[str]) -> Statement:
        if not isinstance(statement.node, _FUNCTIONS):
            return statement
        bare = copy.copy(statement)
        node = bare.node = copy.copy(statement.node)
        node.decorator_list = [each for each in node.decorator_list if not self._registers(each)]
        # Any other function's docstring may be sent to a model, as that of a tool is.
        is_remark = node.name in handler_names and not self._reads_docstrings
        if is_remark and not node.decorator_list and ast.get_docstring(node):
            node.body = node.body[1:]
        return bare

    def _registers(self, node: ast.expr) -> bool:
        match node.func if isinstance(node, ast.Call) else node:
            case ast.Attribute(value=ast.Name(id=name), attr=method) if method in _REGISTERS:
                return isinstance(self.values.get(name), Agent)
        return False

    def _only_registers(self, node: ast.stmt) -> bool:
        match node:
            case ast.Expr(value=ast.Call(func=register, args=[ast.Name()])):
                return self._registers(register)
        return False

    def _is_about_terms(self, call: ast.Call) -> bool:
        match call.func:
            case ast.Attribute(value=ast.Name(id="bidproof"), attr="Agent"):
                return True
            case ast.Name(id=name):
                return self.values.get(name) is Agent
            case ast.Attribute(value=ast.Name(id="agent"), attr=method):
                return method in _REGISTERS
        return self._registers(call)


def hashes_of(statements: list[Statement]) -> list[str]:
    """Without comments, layout, or the order of imports."""
    imports = sorted(hash_syntax(s.node) for s in statements if isinstance(s.node, _IMPORTS))
    return imports + [hash_syntax(s.node) for s in statements if not isinstance(s.node, _IMPORTS)]


def _first_line(node: ast.stmt) -> int:
    return min(each.lineno for each in [node, *getattr(node, "decorator_list", [])])


def _split(node: ast.stmt) -> Iterator[ast.stmt]:
    if not isinstance(node, _IMPORTS):
        yield node
        return
    for alias in node.names:
        single = copy.copy(node)
        single.names = [alias]
        yield single


def _is_open(node: ast.expr) -> bool:
    match node:
        case ast.Call(func=ast.Name(id="open") | ast.Attribute(attr="open")):
            return True
    return False


def _plain_names(targets: list[ast.expr]) -> list[str]:
    parts = [part for target in targets for part in getattr(target, "elts", [target])]
    names = [part.id for part in parts if isinstance(part, ast.Name)]
    return names if len(names) == len(parts) else []


def _names(*trees: ast.AST) -> set[str]:
    return {node.id for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Name)}


def _words(tree: ast.AST) -> set[str]:
    attributes = {node.attr for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
    functions = {node.name for node in ast.walk(tree) if isinstance(node, _FUNCTIONS)}
    return _names(tree) | attributes | functions
