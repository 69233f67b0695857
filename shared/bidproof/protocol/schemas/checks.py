"""Turns a schema's graph into functions, one for each subschema and kind of value."""

from typing import Any

from bidproof.protocol.schemas import in_place, members
from bidproof.protocol.schemas.assertions import TYPES, assertions
from bidproof.protocol.schemas.bounds import Steps
from bidproof.protocol.schemas.faults import Check, Fault, Refuse
from bidproof.protocol.schemas.graph import Node


def fault_in(value: Any, node: Node, steps: Steps) -> Fault | None:
    try:
        check = node.checks[type(value)]
        return check and check(value, steps)
    except RecursionError:
        raise ValueError("the schema and the value together are nested too deeply") from None


def build(root: Node, kind: type) -> Check | None:
    """A node's check for one kind of value, or None if all such values pass."""
    if kind not in TYPES:  # a handler may return a tuple, or a subclass
        return root.checks[next((base for base in TYPES if issubclass(kind, base)), list)]
    waiting = [root]
    while waiting:  # not by recursion, since a chain of references can be thousands long
        node = waiting[-1]
        if kind in node.checks:
            waiting.pop()
        elif unbuilt := [other for other in node.beside() if kind not in other.checks]:
            waiting += unbuilt
        else:
            node.checks[kind] = _check(node, kind)
    return root.checks[kind]


def _check(node: Node, kind: type) -> Check | None:
    own = list(assertions(node, kind))
    if any(isinstance(check, Refuse) for check in own):
        return in_place.every(own, [])
    applied = [*in_place.checks(node, kind), *members.checks(node, kind)]
    return in_place.every(own, list(dict.fromkeys(filter(None, applied))))
