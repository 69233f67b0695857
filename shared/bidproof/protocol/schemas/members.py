"""The keywords that apply other schemas to an array's items or an object's properties."""

import math
from collections.abc import Iterator
from typing import Any

from bidproof.protocol.schemas import patterns
from bidproof.protocol.schemas.bounds import Steps
from bidproof.protocol.schemas.faults import Check, Fault, below
from bidproof.protocol.schemas.graph import Node


def checks(node: Node, kind: type) -> Iterator[Check]:
    keywords = node.keywords
    if kind is list:
        if "prefixItems" in keywords:
            yield _positions(keywords["prefixItems"], keywords.get("items"))
        elif "items" in keywords:
            yield _items(keywords["items"])
        if "contains" in keywords:
            yield _contains(keywords)
        if "unevaluatedItems" in keywords:
            yield _unevaluated(node, "unevaluatedItems")
    elif kind is dict:
        if keywords.keys() & {"properties", "patternProperties", "additionalProperties"}:
            yield _properties(keywords)
        if "propertyNames" in keywords:
            yield _names(keywords["propertyNames"])
        if "unevaluatedProperties" in keywords:
            yield _unevaluated(node, "unevaluatedProperties")


def _fault(node: Node, value: Any, steps: Steps) -> Fault | None:
    steps.spend(3)
    check = node.checks[type(value)]
    return check and check(value, steps)


def _positions(first: list[Node], rest: Node | None) -> Check:
    def check(items: list[Any], steps: Steps) -> Fault | None:
        count = len(items) if rest else min(len(first), len(items))
        steps.spend(3 + 2 * count)
        for place in range(count):
            node, item = first[place] if place < len(first) else rest, items[place]
            if node and (each := node.checks[type(item)]) and (fault := each(item, steps)):
                return below(place, fault, steps)
        return None

    return check


def _items(node: Node) -> Check:
    by_kind = node.checks

    def check(items: list[Any], steps: Steps) -> Fault | None:
        steps.spend(2 + len(items))
        for place, item in enumerate(items):
            if (each := by_kind[type(item)]) and (fault := each(item, steps)):
                return below(place, fault, steps)
        return None

    return check


def _contains(keywords: dict[str, Any]) -> Check:
    node = keywords["contains"]
    least, most = keywords.get("minContains", 1), keywords.get("maxContains", math.inf)
    too_few = f"has fewer than {least} items that meet `contains`"
    too_many = f"has more than {most} items that meet `contains`"

    def check(items: list[Any], steps: Steps) -> Fault | None:
        steps.spend(1)
        found = 0
        for item in items:
            found += not _fault(node, item, steps)
            if found >= least and most == math.inf:
                break
        return (
            None if least <= found <= most else ((), items, too_few if found < least else too_many)
        )

    return check


def _properties(keywords: dict[str, Any]) -> Check:
    named = keywords.get("properties", {})
    patterned = keywords.get("patternProperties", {})
    other = keywords.get("additionalProperties")

    def check(value: dict[str, Any], steps: Steps) -> Fault | None:
        steps.spend(2 + len(value))
        for name, member in value.items():
            node = named.get(name)
            matched = False
            for pattern in patterned:
                if patterns.matches(pattern, name, steps):
                    matched = True
                    if fault := _fault(patterned[pattern], member, steps):
                        return below(name, fault, steps)
            if node is None and not matched:
                node = other
            if node and (each := node.checks[type(member)]) and (fault := each(member, steps)):
                return below(name, fault, steps)
        return None

    return check


def _names(node: Node) -> Check:
    def check(value: dict[str, Any], steps: Steps) -> Fault | None:
        for name in value:
            if fault := _fault(node, name, steps):
                return below(name, fault, steps)
        return None

    return check


def _unevaluated(node: Node, keyword: str) -> Check:
    def check(value: Any, steps: Steps) -> Fault | None:
        left = list(value if isinstance(value, dict) else range(len(value)))
        for applied in _applied(node, value, steps):
            steps.spend(4 + len(left))
            if applied is not node and keyword in applied.keywords:
                return None
            left = _left_by(applied.keywords, left, value, steps)
        for key in left:
            if fault := _fault(node.keywords[keyword], value[key], steps):
                return below(key, fault, steps)
        return None

    return check


def _applied(root: Node, value: Any, steps: Steps) -> Iterator[Node]:
    """A schema that a value meets, and each within it that the same value meets too."""
    seen, waiting = set(), [root]
    while waiting:
        steps.spend(1)
        if (node := waiting.pop()) in seen:
            continue
        steps.spend(10)
        seen.add(node)
        yield node
        keywords = node.keywords
        waiting += keywords.get("allOf", ())
        for choice in (*keywords.get("anyOf", ()), *keywords.get("oneOf", ())):
            if not _fault(choice, value, steps):
                waiting.append(choice)
        if "if" in keywords:
            taken = ["else"] if _fault(keywords["if"], value, steps) else ["if", "then"]
            waiting += [keywords[name] for name in taken if name in keywords]
        if isinstance(value, dict) and (dependent := keywords.get("dependentSchemas")):
            steps.spend(len(dependent))
            waiting += [part for name, part in dependent if name in value]


def _left_by(keywords: dict[str, Any], keys: list[Any], value: Any, steps: Steps) -> list[Any]:
    """Those names or places of a value that these keywords do not evaluate."""
    if isinstance(value, dict):
        if "additionalProperties" in keywords:
            return []
        left = [name for name in keys if name not in keywords.get("properties", ())]
        for pattern in keywords.get("patternProperties", ()) if left else ():
            steps.spend(2)
            left = [name for name in left if not patterns.matches(pattern, name, steps)]
        return left
    if "items" in keywords:
        return []
    left = [place for place in keys if place >= len(keywords.get("prefixItems", ()))]
    if "contains" in keywords:
        return [place for place in left if _fault(keywords["contains"], value[place], steps)]
    return left
