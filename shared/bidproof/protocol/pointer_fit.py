"""Refuses a pointer of `verify.compare` that no output of a task's schema could have."""

from collections.abc import Sequence
from contextlib import suppress
from difflib import get_close_matches
from string import digits
from typing import Any

from bidproof.errors import Invalid
from bidproof.protocol.compare import Compare
from bidproof.protocol.pointers import EVERY_ITEM, keys_of, part_at

# Of one pointer through a schema. Past it, the pointer is given the benefit of the doubt.
_MOST_STEPS = 500
_TYPO_LIKENESS = 0.8


def check_pointers(compare: Compare, schema: Any) -> None:
    for option in ("only", "ignore", "unordered"):
        for pointer in getattr(compare, option):
            is_list = option == "unordered"
            keys = () if is_list and pointer == "/" else keys_of(pointer)
            if fault := _Walk(schema, ends_in_list=is_list).fault(schema, keys):
                raise Invalid(f"compare.{option} names {pointer!r}, but in output_schema {fault}")


class _Walk:
    def __init__(self, root: Any, *, ends_in_list: bool) -> None:
        self._root = root
        self._ends_in_list = ends_in_list
        self._steps = 0

    def fault(self, schema: Any, keys: Sequence[str]) -> str | None:
        self._steps += 1
        if not isinstance(schema, dict) or self._steps > _MOST_STEPS:
            return None
        choices = [schema[word] for word in ("anyOf", "oneOf") if schema.get(word)]
        for branches in choices:
            faults = [self.fault(branch, keys) for branch in branches]
            if all(faults):
                return faults[0]
        parts = [*schema.get("allOf", ()), *self._referred(schema)]
        is_alone = not (choices or parts)
        if len(parts) == 1 and not (choices or "properties" in schema):
            return self.fault(parts[0], keys)
        return self._own_fault(schema, keys) if is_alone else None

    def _own_fault(self, schema: dict[str, Any], keys: Sequence[str]) -> str | None:
        stated = schema.get("type", ["object", "array"])
        types = [stated] if isinstance(stated, str) else stated
        if not keys:
            is_misfit = self._ends_in_list and "array" not in types
            return f"that is of type {' or '.join(types)}, and not a list" if is_misfit else None
        key, rest = keys[0], keys[1:]
        faults = [self._of_object(schema, key, rest)] if "object" in types else []
        if "array" in types and (key == EVERY_ITEM or key.isdecimal()):
            faults.append(
                None if "prefixItems" in schema else self.fault(schema.get("items"), rest)
            )
        elif "array" in types and not faults:
            return f"{key!r} is sought in a list; write */{key} for that of every item"
        if not faults:
            return f"{key!r} is sought in a value of type {' or '.join(types)}"
        return faults[0] if all(faults) else None

    def _of_object(self, schema: dict[str, Any], key: str, rest: Sequence[str]) -> str | None:
        properties = schema.get("properties", {})
        if key in properties:
            return self.fault(properties[key], rest)
        if "patternProperties" in schema or key in schema.get("required", ()):
            return None
        if key == EVERY_ITEM:
            return "* is put over an object, and not over a list"
        # `line2` is no slip for `line1`.
        names = (name for name in properties if name.rstrip(digits) != key.rstrip(digits))
        by_folded = {name.casefold(): name for name in names}
        for close in get_close_matches(key.casefold(), by_folded, 1, _TYPO_LIKENESS):
            return f"there is no {key!r}. Did you mean {by_folded[close]!r}?"
        if schema.get("additionalProperties") is False:
            return f"there is no {key!r}, only {', '.join(list(properties)[:20]) or 'no keys'}"
        return self.fault(schema.get("additionalProperties"), rest)

    def _referred(self, schema: dict[str, Any]) -> list[Any]:
        if not isinstance(reference := schema.get("$ref"), str):
            return []
        with suppress(LookupError):
            if reference == "#" or reference.startswith("#/"):
                return [part_at(self._root, reference[1:])]
        return [True]
