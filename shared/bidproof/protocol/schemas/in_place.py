"""The keywords that apply other schemas to the same value."""

from collections.abc import Iterator
from typing import Any

from bidproof.protocol.schemas.bounds import Steps
from bidproof.protocol.schemas.choices import choice
from bidproof.protocol.schemas.faults import Check, Fault, Refuse, remembering
from bidproof.protocol.schemas.graph import Node


def checks(node: Node, kind: type) -> Iterator[Check | None]:
    keywords = node.keywords
    for part in keywords.get("allOf", ()):
        yield part.checks[kind]
    for name in ("anyOf", "oneOf"):
        if name in keywords:
            yield choice(name, keywords[name], kind)
    if "not" in keywords:
        yield _conditional(keywords["not"].checks[kind], Refuse("meets the schema in `not`"), None)
    if "if" in keywords:
        parts = (keywords.get(name) for name in ("if", "then", "else"))
        yield _conditional(*(part and part.checks[kind] for part in parts))
    if kind is dict:
        for name, part in keywords.get("dependentSchemas", ()):
            yield _conditional(_has(name), part.checks[kind], None)


def every(own: list[Check], applied: list[Check]) -> Check | None:
    parts = (*own, *applied)
    if len(parts) < 2:
        return parts[0] if parts else None
    if refusal := next((part for part in parts if isinstance(part, Refuse)), None):
        return refusal

    def check(value: Any, steps: Steps) -> Fault | None:
        steps.spend(1 + len(parts))
        for part in parts:
            if fault := part(value, steps):
                return fault
        return None

    return remembering(check) if len(applied) > 1 else check


def _conditional(test: Check | None, then: Check | None, otherwise: Check | None) -> Check | None:
    if test is None or isinstance(test, Refuse):
        return otherwise if test else then

    def check(value: Any, steps: Steps) -> Fault | None:
        steps.spend(3)
        chosen = otherwise if test(value, steps) else then
        return chosen and chosen(value, steps)

    return remembering(check)


def _has(name: str) -> Check:
    return lambda value, steps: None if name in value else ((), value, "")
