"""Spells competing outputs alike, marks where they differ, and folds what is equal."""

import json
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import groupby
from typing import Any, NamedTuple
from zlib import crc32

MAX_SHOWN_CHARS = 20_000
# Matching is quadratic, so longer texts are first split where they are plainly the same.
_MAX_MATCHED_WORDS = 1500
_MAX_COMPARED_WORDS = 90_000
_PHRASE_WORDS = 8
_CONTEXT_CHARS = 120
_LEAST_FOLDED_CHARS = 400
_WORD = re.compile(r"\\.|\d[\d.]*|\w+|\s+|.", re.DOTALL)
# These would hide a difference, or reorder the text around them.
_INVISIBLE = re.compile("[\x7f-\xa0\xad\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff]")


class Piece(NamedTuple):
    text: str
    differs: bool
    is_folded: bool = False


def spelled(value: Any) -> str:
    text = json.dumps(value, indent=2, sort_keys=True, ensure_ascii=False)
    return _INVISIBLE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def marked(outputs: Sequence[Any]) -> list[list[Piece]]:
    """Each output in pieces, with nothing left out. A piece differs unless all others have it."""
    texts = [spelled(output) for output in outputs]
    shown = _marked(tuple(dict.fromkeys(texts)))
    return [shown[text] for text in texts]


@lru_cache(maxsize=8)  # an open page asks again every few seconds
def _marked(texts: tuple[str, ...]) -> dict[str, list[Piece]]:
    if len(texts) < 2:  # an answer that competes with none is to be read whole
        return {text: [Piece(text, False)] for text in texts}
    units = _units([_WORD.findall(text) for text in texts])
    shown = {}
    for text, own in zip(texts, units, strict=True):
        unshared = {place for other in units if other is not own for place in _unshared(own, other)}
        runs = groupby(enumerate(own), lambda unit: unit[0] in unshared)  # noqa: B023
        pieces = [Piece("".join(unit for _, unit in run), differs) for differs, run in runs]
        shown[text] = list(_folded(pieces))
    return shown


def _units(texts: list[list[str]]) -> list[list[str]]:
    """What to compare: words, or runs of them if every pair of texts would take too long."""
    most = max(_MAX_MATCHED_WORDS, _MAX_COMPARED_WORDS // (len(texts) * (len(texts) - 1)))
    if max(map(len, texts)) <= most:
        return texts
    start = _common_start(min(texts), max(texts))
    ends = [words[start:][::-1] for words in texts]
    tail = _common_start(min(ends), max(ends))
    run_words = (max(map(len, ends)) - tail) // most + 1
    return [
        [
            "".join(words[:start]),
            *_runs(words[start : len(words) - tail], run_words),
            "".join(words[len(words) - tail :]),
        ]
        for words in texts
    ]


def _runs(words: list[str], mean_words: int) -> Iterator[str]:
    """The words themselves say where a run ends, so an insertion shifts none of the later runs."""
    start = 0
    for end in range(1, len(words) + 1):
        last_words = "".join(words[max(0, end - 4) : end]).encode(errors="replace")
        if crc32(last_words) % mean_words == 0 or end == len(words):
            yield "".join(words[start:end])
            start = end


def _folded(pieces: list[Piece]) -> Iterator[Piece]:
    for piece in pieces:
        if piece.differs or len(piece.text) < _LEAST_FOLDED_CHARS + 2 * _CONTEXT_CHARS:
            yield piece
        else:
            yield Piece(piece.text[:_CONTEXT_CHARS], False)
            yield Piece(piece.text[_CONTEXT_CHARS:-_CONTEXT_CHARS], False, is_folded=True)
            yield Piece(piece.text[-_CONTEXT_CHARS:], False)


def _unshared(own: list[str], other: list[str], *, may_split: bool = True) -> Iterator[int]:
    start = _common_start(own, other)
    tail = _common_start(own[start:][::-1], other[start:][::-1])
    mine, theirs = own[start : len(own) - tail], other[start : len(other) - tail]
    if max(len(mine), len(theirs)) <= _MAX_MATCHED_WORDS:
        for change, first, last, _, _ in SequenceMatcher(None, mine, theirs).get_opcodes():
            if change != "equal":
                yield from range(start + first, start + last)
    elif may_split and (anchors := _anchors(mine, theirs)):
        here = there = 0
        for end, their_end in [*anchors, (len(mine), len(theirs))]:
            if (part := mine[here:end]) != (their_part := theirs[there:their_end]):
                yield from (start + here + n for n in _unshared(part, their_part, may_split=False))
            here, there = end, their_end
    elif len(mine) == len(theirs):
        yield from (start + n for n, word in enumerate(mine) if word != theirs[n])
    else:
        yield from range(start, start + len(mine))


def _anchors(own: list[str], other: list[str]) -> list[tuple[int, int]]:
    """The places of phrases that each text has once: as many as are in one order in both."""
    mine, theirs = _unique_phrases(own), _unique_phrases(other)
    pairs = [(place, theirs[phrase]) for phrase, place in mine.items() if phrase in theirs]
    # The longest increasing subsequence, by patience sorting.
    tops: list[tuple[int, int]] = []
    before: dict[tuple[int, int], tuple[int, int] | None] = {}
    for pair in pairs:
        pile = bisect_left(tops, pair[1], key=lambda top: top[1])
        before[pair] = tops[pile - 1] if pile else None
        tops[pile : pile + 1] = [pair]
    anchors, last = [], tops[-1] if tops else None
    while last:
        anchors.append(last)
        last = before[last]
    return anchors[::-1]


def _unique_phrases(words: list[str]) -> dict[str, int]:
    phrases = ["".join(words[place : place + _PHRASE_WORDS]) for place in range(len(words))]
    counts = Counter(phrases)
    return {phrase: place for place, phrase in enumerate(phrases) if counts[phrase] == 1}


def _common_start(one: Sequence[str], other: Sequence[str]) -> int:
    unequal = (place for place, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(unequal, min(len(one), len(other)))
