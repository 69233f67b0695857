"""In how many places of a regular expression a matcher can be at once.

Matching takes the text's length times that width. `^a{1000}$` has a width of 1, and `a{1000}b`,
which may begin anywhere, of 1,000.
"""

import math
import re
from functools import reduce
from typing import NamedTuple

_TOKEN = re.compile(
    r"""\[\^?(?:\[:\^?[a-z]+:\]|\\.|[^\[\]\\])+\]
      | \\[pPxuU]\{[^}]*\} | \\[pP]. | \\x.. | \\u.{4} | \\U.{8} | \\c. | \\.
      | \(\?[a-wA-Z-]*[:)] | \(\?P?<\w+> | \((?!\?)
      | (?P<repeat>[*+?]|\{\d{1,9}(?:,\d{0,9})?\})\??
      | [^\[({]""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_REPEATS = {"*": "{0,}", "+": "{1,}", "?": "{0,1}"}
_ASSERTIONS = {"^", "$", r"\b", r"\B", r"\A", r"\z", r"\<", r"\>"}
_ENDLESS = 1e12


class _Part(NamedTuple):
    # Its width if it is entered at any moment, and if it is entered just once.
    places: float
    width: float
    # Of the text that it matches.
    shortest: float
    longest: float


_NOTHING = _Part(0, 0, 0, 0)
_NO_CHARACTER = _Part(1, 1, 0, 0)


def width_of(pattern: str) -> float:
    """Infinite if the pattern has rare syntax, such as a class within a class."""
    tokens = list(_TOKEN.finditer(pattern))
    if sum(len(token[0]) for token in tokens) != len(pattern):
        return math.inf
    groups = [[[_NOTHING]]]  # those that are open, each with the parts of each of its choices
    for token in tokens:
        text, parts = token[0], groups[-1][-1]
        if token["repeat"]:
            parts.append(_repeated(parts.pop(), token["repeat"]))
        elif text == "|":
            groups[-1].append([_NOTHING])
        elif text == ")" and len(groups) > 1:
            closed = _either(groups.pop())
            groups[-1][-1].append(closed)
        elif text.startswith("(") and not text.endswith(")"):
            groups.append([[_NOTHING]])
        elif text in _ASSERTIONS or text.startswith("("):
            parts.append(_NO_CHARACTER)
        else:
            effort = min(1 + len(text) // 16, 8)  # a class is searched range by range
            parts.append(_Part(effort, effort, 1, 1))
    whole = _either(groups[0])
    anchored = len(groups[0]) == 1 and re.match(r"\^[^*?{+]", pattern)
    return whole.width if anchored else whole.places


def _either(choices: list[list[_Part]]) -> _Part:
    places, widths, shortest, longest = zip(*(reduce(_then, c) for c in choices), strict=True)
    return _Part(sum(places) + len(places), sum(widths) + len(widths), min(shortest), max(longest))


def _then(first: _Part, second: _Part) -> _Part:
    entries = first.longest - first.shortest + 1
    later = min(second.places, entries * second.width)
    return _Part(
        first.places + second.places,
        max(first.width, later) if entries == 1 and first.longest else first.width + later,
        first.shortest + second.shortest,
        first.longest + second.longest,
    )


def _repeated(part: _Part, repeat: str) -> _Part:
    low, comma, high = _REPEATS.get(repeat, repeat).strip("{}").partition(",")
    most = float(high or _ENDLESS) if comma else int(low)
    places = min(1 + part.places * int(high or max(int(low), 1)), _ENDLESS)
    width = part.width if part.shortest == part.longest > 0 else places
    # The caps keep the sums finite, and a capped length never looks fixed.
    shortest = min(part.shortest * int(low), _ENDLESS / 2)
    return _Part(places, width, shortest, min(part.longest * most, _ENDLESS))
