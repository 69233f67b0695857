"""The value of a contested field, as a person reads and types it."""

import json
from typing import Any

from bidproof.batch.short_answers import ShortAnswers
from bidproof.errors import Invalid
from bidproof.protocol.compare import EXACT
from bidproof.protocol.fields import ContestedField, FieldValue

_LEFT_OUT = "(left out)"


def shown_value(given: FieldValue) -> str:
    if given.is_absent:
        return _LEFT_OUT
    is_plain = isinstance(given.value, str) and given.value.strip() == given.value != ""
    return given.value if is_plain else json.dumps(given.value, ensure_ascii=False)


def typed_value(field: ContestedField, typed: str) -> FieldValue:
    """It is text where the agents gave text, and otherwise JSON. `null` is always null."""
    if typed == _LEFT_OUT:
        return FieldValue(is_absent=True, agents=[])
    # In a list, so that an object of one key is not taken for that key's value.
    given: list[Any] = [
        [each.value] if isinstance(each.value, dict) else each.value
        for each in field.values
        if each.value is not None
    ]
    try:
        value = None if typed == "null" else ShortAnswers(given, EXACT, None).read(typed)
    except Invalid as error:
        raise Invalid(f"{field.pointer}: {error}") from None
    return FieldValue(value=value, agents=[])
