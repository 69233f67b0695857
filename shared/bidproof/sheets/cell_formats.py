"""What a workbook's number format changes about a cell's text: dates, and codes made of digits."""

import re
from typing import NamedTuple

from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format, is_timedelta_format

# East Asian and Thai editions have dates and times of their own, which a file gives only by number.
_LOCAL_DATES = (*range(27, 37), *range(50, 59), *range(71, 79), 80, 81)
BUILT_IN = BUILTIN_FORMATS | dict.fromkeys(_LOCAL_DATES, "yyyy-mm-dd") | {79: "[h]:mm:ss"}

_TOKEN = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|.', re.DOTALL)
_UP_TO = re.compile(r"\[<(=?)(\d+)\]")
_DIGITS = ("0", "#")
# These make it the format of an amount, which is read as the plain number.
_OF_AMOUNTS = frozenset(".,%/?Ee")


class _Mask(NamedTuple):
    below: float
    tokens: list[str]


class CellFormat:
    def __init__(self, code: str = "General") -> None:
        self.is_date: bool = is_date_format(code)
        self.is_duration: bool = is_timedelta_format(code)
        self._masks = _masks(code)

    def whole_number(self, number: int) -> str:
        """As shown, under a format such as 00000 or 000-00-0000."""
        mask = next((mask for mask in self._masks if number < mask.below), None)
        if mask is None or not _is_a_code(mask.tokens):
            return str(number)
        digits = list(str(abs(number)))
        first = next(place for place, token in enumerate(mask.tokens) if token in _DIGITS)
        shown = []
        for place, token in reversed(list(enumerate(mask.tokens))):
            if token not in _DIGITS:
                shown.append(_literal(token))
            elif digits:
                shown.append("".join(digits) if place == first else digits.pop())
            elif token == "0":
                shown.append("0")
        return "-" * (number < 0) + "".join(reversed(shown)).strip()


def _masks(code: str) -> list[_Mask]:
    """Those for positive numbers: each with a bound such as [<=99999], and the first with none."""
    masks: list[_Mask] = []
    tokens: list[str] = []
    below = float("inf")
    for token in (*_TOKEN.findall(code), ";"):
        if token == ";":
            masks.append(_Mask(below, tokens))
            if below == float("inf"):
                break
            tokens, below = [], float("inf")
        elif bound := _UP_TO.fullmatch(token):
            below = int(bound[2]) + len(bound[1])
        else:
            tokens.append(token)
    return masks if any(_is_a_code(mask.tokens) for mask in masks) else []


def _is_a_code(tokens: list[str]) -> bool:
    """Whether it pads with zeros or sets marks between digits, other than between thousands."""
    places = [place for place, token in enumerate(tokens) if token in _DIGITS]
    if not places or _OF_AMOUNTS.intersection(tokens):
        return False
    marks = "".join(_literal(t) for t in tokens[places[0] : places[-1]] if t not in _DIGITS)
    return tokens.count("0") > 1 or bool(marks.strip(" \xa0,'"))


def _literal(token: str) -> str:
    if token[0] in "[_*":  # a colour or a locale, and padding
        return ""
    return token[1:-1] if token[0] == '"' else token[-1]
