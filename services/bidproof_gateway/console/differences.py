"""Spells competing outputs alike, and marks where they differ."""

import json
import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import groupby
from typing import Any, NamedTuple

MAX_SHOWN_CHARS = 20_000
# Matching is quadratic. Past this, all between the common start and end is marked.
_MAX_MATCHED_WORDS = 1500
_WORD = re.compile(r"\\.|\d[\d.]*|\w+|\s+|.", re.DOTALL)
# These would hide a difference, or reorder the text around them.
_INVISIBLE = re.compile("[\x7f-\xa0\xad\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff]")


class Piece(NamedTuple):
    text: str
    differs: bool


def spelled(value: Any) -> str:
    text = json.dumps(value, indent=2, sort_keys=True, ensure_ascii=False)
    return _INVISIBLE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def marked(outputs: Sequence[Any]) -> list[list[Piece]]:
    """Each output in pieces. A piece differs unless every other output has it too."""
    texts = [spelled(output) for output in outputs]
    words = [_WORD.findall(text) for text in _windows(texts)]
    shown = []
    for own in words:
        unshared = {place for other in words if other is not own for place in _unshared(own, other)}
        runs = groupby(enumerate(own), lambda word: word[0] in unshared)  # noqa: B023
        shown.append([Piece("".join(word for _, word in run), differs) for differs, run in runs])
    return shown


def _windows(texts: Sequence[str]) -> list[str]:
    """Long texts are cut around their first difference."""
    if all(len(text) <= MAX_SHOWN_CHARS for text in texts):
        return list(texts)
    start = max(0, _common_start(min(texts), max(texts)) - 500) if len(texts) > 1 else 0
    end = start + MAX_SHOWN_CHARS
    return [f"{'…' * (start > 0)}{text[start:end]}{'…' * (len(text) > end)}" for text in texts]


def _unshared(own: list[str], other: list[str]) -> Iterator[int]:
    start = _common_start(own, other)
    tail = _common_start(own[start:][::-1], other[start:][::-1])
    mine, theirs = own[start : len(own) - tail], other[start : len(other) - tail]
    if max(len(mine), len(theirs)) > _MAX_MATCHED_WORDS:
        yield from range(start, start + len(mine))
        return
    for change, first, last, _, _ in SequenceMatcher(None, mine, theirs).get_opcodes():
        if change != "equal":
            yield from range(start + first, start + last)


def _common_start(one: Sequence[str], other: Sequence[str]) -> int:
    unequal = (place for place, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(unequal, min(len(one), len(other)))
