"""A task with `for_each` has one child for each item of a list, and joins their outputs."""

import re
from collections import Counter
from typing import Any, NamedTuple

from pydantic import Field

from bidproof.errors import Invalid, TooLarge
from bidproof.protocol.base import Message
from bidproof.protocol.files import FileRef
from bidproof.protocol.json_values import canonical, sha256
from bidproof.protocol.limits import MAX_CHILDREN, MAX_ID_CHARS
from bidproof.protocol.pointers import EVERY_ITEM, child_pointer, keys_of, part_at

# The basis of a list that was joined from outputs that were each checked.
JOINED = "joined"
# The terms that a child does not take over as they are.
OWN_TERMS = frozenset({"needs", "for_each", "approval", "parent", "deadline", "reuse"})

_MARK = ".item-"
_DIGITS = 20
_CHILD_ID = re.compile(rf"{re.escape(_MARK)}[0-9a-f]{{{_DIGITS}}}\Z")
_KINDS = {dict: "an object", str: "text", bool: "true or false", type(None): "null"}


class Item(NamedTuple):
    value: Any
    # Its content, and which of its equals it is. Other items can come and go, and leave it alone.
    key: str

    def child_id(self, parent: str) -> str:
        # With a `~`, it could pass for a later task of the row that is named before that.
        stem = parent[: MAX_ID_CHARS - len(_MARK) - _DIGITS].replace("~", "-")
        return f"{stem}{_MARK}{sha256(f'{parent} {self.key}'.encode())[:_DIGITS]}"


class JoinedChild(Message):
    """What the answer of a task with `for_each` says of each output in its list."""

    id: str
    revision: int
    basis: str
    result_hash: str
    files: dict[str, FileRef] = Field(default_factory=dict)


def is_child_id(id: str) -> bool:
    """Only the ledger gives out such ids."""
    return _CHILD_ID.search(id) is not None


def items_of(output: Any, pointer: str) -> list[Item]:
    """Raises `Invalid` if the pointer names no list, and `TooLarge` if that is too long."""
    values = _values(output, pointer)
    if len(values) > MAX_CHILDREN:
        raise TooLarge(
            f"it has {len(values):,} items at {pointer!r}, and the limit is {MAX_CHILDREN:,}"
        )
    seen: Counter[str] = Counter()
    items = []
    for value in values:
        seen[digest := sha256(canonical(value))] += 1
        items.append(Item(value, f"{digest}-{seen[digest]}"))
    return items


def _values(output: Any, pointer: str) -> list[Any]:
    """Each `*` strings several lists together. One at the end only repeats that it is a list."""
    parts = [output]
    for key in keys_of(pointer.removesuffix(f"/{EVERY_ITEM}")):
        if key == EVERY_ITEM:
            parts = _strung(parts, pointer)
            continue
        try:
            parts = [part_at(part, child_pointer("", key)) for part in parts]
        except (LookupError, ValueError):
            raise Invalid(f"it has nothing at {pointer!r}") from None
    return _strung(parts, pointer)


def _strung(lists: list[Any], pointer: str) -> list[Any]:
    for part in lists:
        if not isinstance(part, list):
            kind = _KINDS.get(type(part), "a number")
            raise Invalid(f"it has {kind} where {pointer!r} needs a list")
    return [value for part in lists for value in part]
