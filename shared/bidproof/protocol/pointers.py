"""JSON pointers, such as `/items/0/price`. Over a list, the key `*` stands for every item."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from enum import Enum
from typing import Any

EVERY_ITEM = "*"


class Absent(Enum):
    """Stands where an object lacks a key, which is not the same as null."""

    ABSENT = "absent"


ABSENT = Absent.ABSENT


def keys_of(pointer: str) -> tuple[str, ...]:
    return tuple(key.replace("~1", "/").replace("~0", "~") for key in pointer.split("/")[1:])


def child_pointer(pointer: str, key: str | int) -> str:
    return f"{pointer}/{str(key).replace('~', '~0').replace('/', '~1')}"


def part_at(value: Any, pointer: str) -> Any:
    """Each `*` makes it a list of parts. Raises `LookupError` if there is no such part."""
    return _part(value, keys_of(pointer))


def parts_at(value: Any, pointers: Iterable[str]) -> dict[str, Any]:
    """By pointer, those that it has."""
    parts = {}
    for pointer in pointers:
        with suppress(LookupError):
            parts[pointer] = part_at(value, pointer)
    return parts


def with_part(value: Any, pointer: str, part: Any) -> Any:
    """A copy with one part replaced, or left out if that is `ABSENT`. It takes no `*`."""
    return _with_part(value, keys_of(pointer), part)


def _part(value: Any, keys: Sequence[str]) -> Any:
    if not keys:
        return value
    if isinstance(value, list) and keys[0] == EVERY_ITEM:
        return [_part(item, keys[1:]) for item in value]
    return _part(value[_index(value, keys[0])], keys[1:])


def _with_part(value: Any, keys: Sequence[str], part: Any) -> Any:
    if not keys:
        return part
    index, copy = _index(value, keys[0]), value.copy()
    copy[index] = _with_part(value[index], keys[1:], part) if keys[1:] else part
    if copy[index] is ABSENT:
        del copy[index]
    return copy


def _index(container: Any, key: str) -> Any:
    if isinstance(container, list) and key.isdecimal():
        return int(key)
    if not isinstance(container, dict):
        raise LookupError(key)
    return key
