"""An output as the fields that `compare.by_field` votes on.

Objects, and lists of objects whose order matters, are taken apart. Any other value is one field.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from pydantic import Field

from bidproof.errors import TooLarge
from bidproof.protocol.base import Message
from bidproof.protocol.compare import Compare
from bidproof.protocol.limits import MAX_VOTED_FIELDS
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


class Form(NamedTuple):
    """What is voted on at one place: a field's value, or else the shape that holds more fields."""

    kind: str
    content: Any = None

    def agrees(self, other: "Form", compare: Compare) -> bool:
        if self.kind == other.kind == "value":
            return compare.match(self.content, other.content)
        return self == other

    @property
    def has_fields(self) -> bool:
        return self.kind in ("object", "records")


def form_of(selection: Selection, value: Any) -> Form:
    if value is ABSENT:
        return Form("absent")
    if isinstance(value, dict):
        return Form("object")
    if selection.is_list_of_records(value):
        return Form("records", len(value))
    return Form("value", selection.reduced(value))


def keys_in(*containers: Any) -> list[Any]:
    """Of objects, or of lists of one length."""
    if isinstance(containers[0], list):
        return list(range(len(containers[0])))
    return list(dict.fromkeys(key for each in containers for key in each))


def member(container: Any, key: Any) -> Any:
    return container[key] if isinstance(container, list) else container.get(key, ABSENT)


def check_field_count(selection: Selection, output: Any) -> None:
    parts, count = [(selection, output)], 0
    while parts:
        selection, value = parts.pop()
        if isinstance(value, dict) or selection.is_list_of_records(value):
            if (count := count + len(value)) > MAX_VOTED_FIELDS:
                raise TooLarge(
                    f"by_field votes on at most {MAX_VOTED_FIELDS:,} fields of an output"
                )
            parts += [(selection.at(key), value[key]) for key in keys_in(value)]


def share_agreed(compare: Compare, result: Any, output: Any) -> float:
    """An object's keys weigh the same, so a long list counts for no more than the total."""
    weighed = _compared(compare, compare.selection, result, output, "", 1)
    return max(0.0, 1 - sum(weight for _, weight, agrees in weighed if not agrees))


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
