"""Regular expressions, and the most that each can cost to compile and to match."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

import jsonschema_rs

from bidproof.protocol.limits import KIB, MIB
from bidproof.protocol.schemas.bounds import Cache, Steps
from bidproof.protocol.schemas.faults import shown
from bidproof.protocol.schemas.pattern_width import width_of

# Compiling takes time in step with the memory that it fills, so both are counted in bytes.
_BYTES_PER_SCHEMA = 64 * MIB
# The library tells a compiled pattern's size only by refusing to fit it into less.
_SIZES = (8 * KIB, 64 * KIB, 512 * KIB, 3 * MIB, 10 * MIB)
_SCRATCH_BYTES = 64 * KIB
_BYTES_PER_STATE = 24
_STATES_PER_STEP = 16

_IGNORES_CASE = re.compile(r"\(\?[a-zA-Z-]*[ix]")
_WIDE_CLASS = re.compile(r"\\[pPuUxSWD]|[\[:]\s*\^|-\s*[^\x00-\x7f]")


class _Pattern(NamedTuple):
    matches: Callable[[str], bool]
    weight: int
    # The most states that the matcher may have to move on at each byte of a text.
    width: int


_compiled: Cache[_Pattern] = Cache(room=2 * _BYTES_PER_SCHEMA)


def prepare(patterns: Iterable[str]) -> None:
    """Compile all the patterns of one schema, or refuse them."""
    weight = 0
    for pattern in sorted(patterns):
        weight += _parsing_weight(pattern)
        if weight <= _BYTES_PER_SCHEMA:
            weight += (_compiled.get(pattern) or _compile(pattern)).weight
        if weight > _BYTES_PER_SCHEMA:
            raise ValueError(f"its patterns are too large or too many, from {shown(pattern)} on")


def matches(pattern: str, text: str, steps: Steps) -> bool:
    compiled = _compiled.get(pattern) or _compile(pattern)
    size = len(text) if text.isascii() else len(text.encode())
    steps.spend(3 + size * compiled.width // _STATES_PER_STEP)
    return compiled.matches(text)


def _compile(pattern: str) -> _Pattern:
    for size in _SIZES:
        options = jsonschema_rs.RegexOptions(size_limit=size, dfa_size_limit=_SCRATCH_BYTES)
        with suppress(jsonschema_rs.ValidationError):
            validator = jsonschema_rs.validator_for({"pattern": pattern}, pattern_options=options)
            states = size // _BYTES_PER_STATE
            width = 4 + min(width_of(pattern), states) + states // 10_000
            weight = size + 2 * _SCRATCH_BYTES
            return _compiled.put(pattern, _Pattern(validator.is_valid, weight, int(width)), weight)
    raise ValueError(
        f"the pattern {shown(pattern)} is malformed, looks ahead or back, or is too large"
    )


def _parsing_weight(pattern: str) -> int:
    """For the work that comes before any limit on size applies, at each try."""
    escapes = len(re.findall(r"\\[wWdDsSc]", pattern))
    expanded = len(pattern) + 8 * escapes + 50 * len(re.findall(r"\\[sS]", pattern))
    # The library parses the pattern anew after it has expanded each such escape.
    weight = 16 * (1 + escapes) * expanded + 4 * KIB * pattern.lower().count("\\p")
    if _IGNORES_CASE.search(pattern):  # it then visits each character of a class
        weight += 800 * KIB * len(_WIDE_CLASS.findall(pattern))
    return weight * len(_SIZES)
