"""An output as the fields that `compare.by_field` votes on.

Objects, and lists of objects whose order matters, are taken apart. Any other value is one field.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from pydantic import Field

from bidproof.errors import TooLarge
from bidproof.protocol.base import Message
from bidproof.protocol.compare import Compare
from bidproof.protocol.json_values import canonical
from bidproof.protocol.limits import MAX_VOTED_FIELDS, MAX_VOTED_POINTER_CHARS
from bidproof.protocol.pointers import ABSENT, EVERY_ITEM, child_pointer, with_part
from bidproof.protocol.selection import Selection

# An answer with no more than this share of the result's fields right counts as wrong.
LEAST_SHARE = 0.5


class FieldValue(Message):
    """What some agents gave for a field."""

    value: Any = None
    is_absent: bool = Field(False, description="They left the field out")
    agents: list[str]


class ContestedField(Message):
    """A field on which no value passed the vote."""

    pointer: str
    values: list[FieldValue] = Field(description="The one that most agents gave first")

    @property
    def has_leader(self) -> bool:
        """Whether more agents gave the first value than any other."""
        first, second, *_ = [*(len(each.agents) for each in self.values), 0]
        return first > second


def with_values(draft: Any, fields: Sequence[ContestedField], values: Sequence[FieldValue]) -> Any:
    for each, given in zip(fields, values, strict=True):
        draft = with_part(draft, each.pointer, ABSENT if given.is_absent else given.value)
    return draft


class _Records:
    """A list of objects, as far as it shows which item is which."""

    def __init__(self, selection: Selection, items: list[Any]) -> None:
        self._length = len(items)
        # By each key and value that only one item has, that item's place.
        self._places: dict[tuple[str, bytes], int | None] = {}
        for place, item in enumerate(selection.reduced(items)):
            for key, value in (item or {}).items():
                mark = key, canonical(value)
                self._places[mark] = None if mark in self._places else place

    def lines_up_with(self, other: "_Records") -> bool:
        """Not if some item is more like another of that list than like the one in its place."""
        pairs = ((place, other._places.get(mark)) for mark, place in self._places.items())
        likeness = Counter(pair for pair in pairs if None not in pair)
        is_shifted = any(count > likeness[own, own] for (own, _), count in likeness.items())
        return self._length == other._length and not is_shifted


class Form(NamedTuple):
    """What is voted on at one place: a field's value, or else the shape that holds more fields."""

    kind: str
    content: Any = None

    def agrees(self, other: "Form", compare: Compare) -> bool:
        if self.kind != other.kind:
            return False
        if self.kind == "records":
            return bool(self.content.lines_up_with(other.content))
        return self.kind != "value" or compare.match(self.content, other.content)

    @property
    def has_fields(self) -> bool:
        return self.kind in ("object", "records")


def form_of(selection: Selection, value: Any) -> Form:
    if value is ABSENT:
        return Form("absent")
    if isinstance(value, dict):
        return Form("object")
    if selection.is_list_of_records(value):
        return Form("records", _Records(selection, value))
    return Form("value", selection.reduced(value))


def keys_in(*containers: Any) -> list[Any]:
    """Of objects, or of lists of one length."""
    if isinstance(containers[0], list):
        return list(range(len(containers[0])))
    return list(dict.fromkeys(key for each in containers for key in each))


def member(container: Any, key: Any) -> Any:
    return container[key] if isinstance(container, list) else container.get(key, ABSENT)


def rebuilt(
    containers: Mapping[int, Any],
    givers: Sequence[int],
    settle: Callable[[Any, Mapping[int, Any]], Any],
) -> Any:
    """One container of the keys that `givers` have. `settle` gets each key's values, by answer."""
    parts = {
        key: settle(key, {n: member(each, key) for n, each in containers.items()})
        for key in keys_in(*(containers[n] for n in givers))
    }
    if isinstance(containers[givers[0]], list):
        return list(parts.values())
    return {key: part for key, part in parts.items() if part is not ABSENT}


def check_field_count(selection: Selection, output: Any) -> None:
    """Each field's pointer repeats the keys above it, so their length is bounded too."""
    parts, count, chars = [(selection, output, 0)], 0, 0
    while parts:
        selection, value, above = parts.pop()
        if isinstance(value, dict) or selection.is_list_of_records(value):
            if (count := count + len(value)) > MAX_VOTED_FIELDS:
                raise TooLarge(
                    f"by_field votes on at most {MAX_VOTED_FIELDS:,} fields of an output"
                )
            below = [(selection.at(k), value[k], above + 1 + len(str(k))) for k in keys_in(value)]
            if (chars := chars + sum(length for *_, length in below)) > MAX_VOTED_POINTER_CHARS:
                raise TooLarge("the output's keys are too long for by_field to name its fields")
            parts += [part for part in below if not part[0].is_skipped]


def share_agreed(compare: Compare, result: Any, output: Any) -> float:
    """An object's keys weigh the same, so a long list counts for no more than the total."""
    weighed = _compared(compare, compare.selection, result, output, "", 1)
    # Rounded, or seven fields of fourteen would be more than half.
    return round(sum(weight for _, weight, agrees in weighed if agrees), 9)


def has_fields(compare: Compare, output: Any) -> bool:
    return any(
        pointer for pointer, _, _ in _compared(compare, compare.selection, output, output, "", 1)
    )


def agreement_by_field(compare: Compare, result: Any, outputs: list[Any]) -> dict[str, float]:
    """By each field of the result, with `*` for the items of a list, the share that gave it."""
    if not outputs:
        return {}
    own: dict[str, int] = {}
    for pointer, _, _ in _compared(compare, compare.selection, result, result, "", 1):
        own[pointer] = own.get(pointer, 0) + 1
    agreeing = dict.fromkeys(own, 0)
    for output in outputs:
        for pointer, _, agrees in _compared(compare, compare.selection, result, output, "", 1):
            if agrees and pointer in agreeing:
                agreeing[pointer] += 1
    return {pointer: count / (own[pointer] * len(outputs)) for pointer, count in agreeing.items()}


def _compared(
    compare: Compare, selection: Selection, result: Any, output: Any, pointer: str, weight: float
) -> Iterator[tuple[str, float, bool]]:
    form = form_of(selection, result)
    agrees = form.agrees(form_of(selection, output), compare)
    keys = keys_in(result, output) if agrees and form.has_fields else []
    if not (keys := [key for key in keys if not selection.at(key).is_skipped]):
        yield pointer, weight, agrees
    for key in keys:
        below = child_pointer(pointer, EVERY_ITEM if isinstance(key, int) else key)
        parts = member(result, key), member(output, key)
        yield from _compared(compare, selection.at(key), *parts, below, weight / len(keys))
