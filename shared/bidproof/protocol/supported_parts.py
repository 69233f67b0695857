"""Chooses the parts of a result that nobody votes on, by how many agents gave them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from bidproof.protocol.fields import rebuilt
from bidproof.protocol.json_values import canonical
from bidproof.protocol.pointers import ABSENT
from bidproof.protocol.selection import Selection


def supported(selection: Selection, values: Mapping[int, Any], givers: Sequence[int]) -> Any:
    """All `values` count as support, but only those of `givers` are taken. The first wins a tie.

    The givers agree on all that is compared. A part that is left out is never cut up.
    """
    given = [values[n] for n in givers]
    if selection.is_whole:
        return given[0]
    if selection.is_skipped:
        return _best_supported(values, givers)

    def settle(key: Any, parts: Mapping[int, Any]) -> Any:
        return supported(selection.at(key), parts, givers)

    if all(isinstance(value, dict) for value in given):
        return rebuilt({n: v for n, v in values.items() if isinstance(v, dict)}, givers, settle)
    if all(isinstance(value, list) and len(value) == len(given[0]) for value in given):
        return rebuilt(_lined_up(selection, values, givers), givers, settle)
    return _best_supported(values, givers)


def _lined_up(
    selection: Selection, values: Mapping[int, Any], givers: Sequence[int]
) -> dict[int, list[Any]]:
    """The givers' lists, each in the order of the first."""
    first_order, lists = selection.order_of(values[givers[0]]), {}
    for n in givers:
        own_place = dict(zip(first_order, selection.order_of(values[n]), strict=True))
        lists[n] = [values[n][own_place[place]] for place in range(len(own_place))]
    return lists


def _best_supported(values: Mapping[int, Any], givers: Sequence[int]) -> Any:
    """The value that most gave or, among objects, the one whose members most others share."""
    spelled = {n: None if value is ABSENT else canonical(value) for n, value in values.items()}
    whole = Counter(spelled.values())
    members = {n: _members(value) for n, value in values.items()}
    shared = Counter(member for own in members.values() for member in own)

    def support(n: int) -> tuple[int, int]:
        return whole[spelled[n]], sum(shared[member] - 1 for member in members[n])

    return values[max(givers, key=support)]


def _members(value: Any) -> list[tuple[str, bytes]]:
    return [(k, canonical(part)) for k, part in value.items()] if isinstance(value, dict) else []
