"""What keeps a schema's time and memory in bounds."""

from collections import defaultdict
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class TooCostly(ValueError):
    def __init__(self) -> None:
        super().__init__("it takes too many steps. Simplify the schema, or make the output smaller")


class Steps:
    """The work that one check may still do. A step is about the cost of calling a function."""

    __slots__ = ("known", "left")

    def __init__(self, allowed: int) -> None:
        self.left = allowed
        # Answers by check and value. Each cost steps, which bounds their number.
        self.known: defaultdict[object, dict[object, Any]] = defaultdict(dict)

    def spend(self, steps: int) -> None:
        self.left -= steps
        if self.left < 0:
            raise TooCostly


class Cache(Generic[T]):
    """Bounded by the weight of what it holds, since a few entries may outweigh thousands."""

    def __init__(self, room: int) -> None:
        self._room = room
        self._weight = 0
        self._entries: dict[str | bytes, T] = {}
        self.get = self._entries.get

    def put(self, key: str | bytes, value: T, weight: int) -> T:
        if self._weight + weight > self._room:
            self._entries.clear()
            self._weight = 0
        self._entries[key] = value
        self._weight += weight
        return value
