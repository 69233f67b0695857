"""Reads a label as people type it, where a batch has only a few."""

from collections.abc import Collection
from difflib import get_close_matches

from bidproof.common.text import folded
from bidproof.errors import Invalid

_TYPO_LIKENESS = 0.8


def meant_label(typed: str, labels: Collection[str]) -> str:
    """The label that differs only in case or spacing. In quotes, a text is taken as it is."""
    if typed in labels:
        return typed
    if len(typed) > 1 and typed[0] == typed[-1] == '"':
        return typed[1:-1]
    if len(alike := [label for label in labels if folded(label) == folded(typed)]) == 1:
        return alike[0]
    by_folded = {folded(label): label for label in labels}
    for close in get_close_matches(folded(typed), by_folded, 1, _TYPO_LIKENESS):
        raise Invalid(
            f"{typed!r} is not one of the labels. Did you mean {by_folded[close]!r}? "
            "If it is a new one, put it in double quotes"
        )
    return typed
