"""The keywords that look at one value, and hold no other schema."""

import math
import operator
from collections.abc import Iterator
from decimal import Decimal
from types import NoneType
from typing import Any

import jsonschema_rs

from bidproof.protocol.json_values import canonical
from bidproof.protocol.schemas import patterns
from bidproof.protocol.schemas.bounds import Steps
from bidproof.protocol.schemas.drafts import METASCHEMAS
from bidproof.protocol.schemas.faults import Check, Fault, Refuse, shown
from bidproof.protocol.schemas.formats import FORMATS
from bidproof.protocol.schemas.graph import EXACT_BELOW, Node

TYPES: dict[type, tuple[str, ...]] = {
    NoneType: ("null",),
    bool: ("boolean",),
    int: ("integer", "number"),
    float: ("number",),
    str: ("string",),
    list: ("array",),
    dict: ("object",),
}
_BOUNDS = {
    "minimum": (operator.ge, "is less than the minimum of"),
    "maximum": (operator.le, "is greater than the maximum of"),
    "exclusiveMinimum": (operator.gt, "is not greater than"),
    "exclusiveMaximum": (operator.lt, "is not less than"),
}
_SIZES = {
    str: ("Length", "characters"),
    list: ("Items", "items"),
    dict: ("Properties", "properties"),
}


def assertions(node: Node, kind: type) -> Iterator[Check]:
    keywords = node.keywords
    if node.refuses_all:
        yield Refuse("is not allowed here")
    if "type" in keywords:
        yield from _type(keywords["type"], kind, node.draft)
    if "const" in keywords:
        yield _among([keywords["const"]], kind, f"is not {shown(keywords['const'])}")
    if "enum" in keywords:
        yield _among(keywords["enum"], kind, f"is not one of {shown(keywords['enum'])}")
    if kind in _SIZES:
        yield from _size(keywords, *_SIZES[kind])
    if kind in (int, float):
        if bounds := [name for name in _BOUNDS if name in keywords]:
            yield _within({name: keywords[name] for name in bounds})
        if "multipleOf" in keywords:
            yield _multiple_of(keywords["multipleOf"])
    elif kind is str:
        if "pattern" in keywords:
            yield _pattern(keywords["pattern"])
        if node.asserts_format:
            yield from _format(keywords.get("format"))
            if node.draft <= 7:
                yield from _format_of_old_draft(node)
    elif kind is list and keywords.get("uniqueItems"):
        yield _unique
    elif kind is dict:
        if keywords.get("required"):
            yield _required(keywords["required"])
        for name, needed in keywords.get("dependentRequired", ()):
            yield _required(needed, given=name)


def _type(wanted: str | list[str], kind: type, draft: int) -> Iterator[Check]:
    names = [wanted] if isinstance(wanted, str) else wanted
    if any(name in names for name in TYPES[kind]):
        return
    wrong = "is not of type " + " or ".join(f'"{name}"' for name in names)
    if kind is float and "integer" in names and draft > 4:
        yield lambda value, steps: None if value.is_integer() else ((), value, wrong)
    else:
        yield Refuse(wrong)


def _among(options: list[Any], kind: type, wrong: str) -> Check:
    kinds = (int, float) if kind in (int, float) else (kind,)
    options = [option for option in options if type(option) in kinds]
    if not options:
        return Refuse(wrong)
    if kind in (str, bool, NoneType):
        plain = frozenset(options)
        return lambda value, steps: None if value in plain else ((), value, wrong)
    if kind in (int, float) and all(abs(option) < EXACT_BELOW for option in options):
        small = frozenset(options)
        return lambda n, steps: None if abs(n) < EXACT_BELOW and n in small else ((), n, wrong)
    spelled = frozenset(map(canonical, options))
    lengths = {len(option) for option in options} if kind in (list, dict) else None

    def check(value: Any, steps: Steps) -> Fault | None:
        may_be = lengths is None or len(value) in lengths
        return None if may_be and _spelling(value, steps) in spelled else ((), value, wrong)

    return check


def _spelling(value: Any, steps: Steps) -> bytes:
    """Equal only for equal values. Unlike a number's, its hash cannot be made to collide."""
    spelled = canonical(value)
    values = spelled.count(b",") + spelled.count(b"[") + spelled.count(b"{")
    steps.spend(10 + 4 * values + len(spelled) // 2)
    return spelled


def _unique(items: list[Any], steps: Steps) -> Fault | None:
    steps.spend(1 + 2 * len(items))
    if len(items) < 2:
        return None
    seen = set()
    for place, item in enumerate(items):
        if (key := item if type(item) is str else _spelling(item, steps)) in seen:
            return (place,), item, "repeats an earlier item"
        seen.add(key)
    return None


def _size(keywords: dict[str, Any], ending: str, unit: str) -> Iterator[Check]:
    least, most = keywords.get(f"min{ending}", 0), keywords.get(f"max{ending}", math.inf)
    if least == 0 and most == math.inf:
        return
    too_few, too_many = f"has fewer than {least} {unit}", f"has more than {most} {unit}"

    def check(value: Any, steps: Steps) -> Fault | None:
        if least <= len(value) <= most:
            return None
        return (), value, too_few if len(value) < least else too_many

    yield check


def _within(limits: dict[str, float]) -> Check:
    tests = [
        (_BOUNDS[name][0], limit, f"{_BOUNDS[name][1]} {shown(limit)}")
        for name, limit in limits.items()
    ]

    def check(value: float, steps: Steps) -> Fault | None:
        for holds, limit, wrong in tests:
            if not holds(value, limit):
                return (), value, wrong
        return None

    return check


def _multiple_of(unit: float) -> Check:
    above, under = _as_written(unit)
    wrong = f"is not a multiple of {shown(unit)}"

    def check(value: float, steps: Steps) -> Fault | None:
        numerator, denominator = _as_written(value)
        dividend, divisor = numerator * under, denominator * above
        bits = dividend.bit_length() + divisor.bit_length()
        steps.spend((3 if isinstance(value, int) else 8) + bits // 32)
        return ((), value, wrong) if dividend % divisor else None

    return check


def _as_written(number: float) -> tuple[int, int]:
    """The fraction that its digits name, so that 0.3 is a multiple of 0.1."""
    if isinstance(number, int):
        return number, 1
    return Decimal(float.__repr__(number)).as_integer_ratio()


def _pattern(pattern: str) -> Check:
    wrong = f"does not match {shown(pattern)}"
    return lambda text, steps: None if patterns.matches(pattern, text, steps) else ((), text, wrong)


def _format(name: Any) -> Iterator[Check]:
    if name not in FORMATS:
        return
    holds, example = FORMATS[name]
    wrong = f"is not a valid {name}; write it like {example}"

    def check(text: str, steps: Steps) -> Fault | None:
        steps.spend(6 + len(text) // 2)
        return None if holds(text) else ((), text, wrong)

    yield check


def _format_of_old_draft(node: Node) -> Iterator[Check]:
    """These drafts define what is asserted, so they are held to the letter as well."""
    names = ("format", "contentEncoding", "contentMediaType")
    wanted = {name: given for name in names if isinstance(given := node.keywords.get(name), str)}
    if not wanted:
        return
    schema = {"$schema": METASCHEMAS[node.draft], **wanted}
    is_valid = jsonschema_rs.validator_for(schema, validate_formats=True).is_valid
    wrong = "is not valid as " + " and ".join(map(shown, wanted.values()))
    # Reading a regular expression can take time in step with the square of its length.
    is_regex = wanted.get("format") == "regex"

    def check(text: str, steps: Steps) -> Fault | None:
        steps.spend(3 + len(text) * (4 + len(text) // 1000 if is_regex else 1))
        return None if is_valid(text) else ((), text, wrong)

    yield check


def _required(names: list[str], given: str | None = None) -> Check:
    wrongs = {name: f"lacks the required property {shown(name)}" for name in names}

    def check(value: dict[str, Any], steps: Steps) -> Fault | None:
        if given is None or given in value:
            steps.spend(1 + len(names) // 4)
            for name in names:
                if name not in value:
                    return (), value, wrongs[name]
        return None

    return check
