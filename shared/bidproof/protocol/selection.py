"""What the pointers of `verify.compare` say about one part of an output."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from bidproof.common.text import folded
from bidproof.protocol.json_values import canonical
from bidproof.protocol.pointers import EVERY_ITEM, child_pointer, keys_of

_Paths = tuple[tuple[str, ...], ...]


class Selection(NamedTuple):
    """Each path starts at this part. `only` holds the empty path where all of it is wanted."""

    only: _Paths
    ignore: _Paths
    unordered: _Paths
    folds_text: bool

    @property
    def is_skipped(self) -> bool:
        return not self.only or () in self.ignore

    @property
    def is_whole(self) -> bool:
        return () in self.only and not self.ignore

    @property
    def is_unordered(self) -> bool:
        return () in self.unordered

    def at(self, key: str | int) -> "Selection":
        """An integer is a place in a list."""
        if self.is_whole and not self.unordered:
            return self
        only = ((),) if () in self.only else _below(self.only, key)
        ignore = ((),) if () in self.ignore else _below(self.ignore, key)
        return Selection(only, ignore, _below(self.unordered, key), self.folds_text)

    def reduced(self, value: Any) -> Any:
        """With nothing left in which two answers may differ, but for the tolerance of numbers."""
        if self.is_whole and not (self.unordered or self.folds_text):
            return value
        if isinstance(value, dict):
            parts = ((key, self.at(key)) for key in value)
            return {key: part.reduced(value[key]) for key, part in parts if not part.is_skipped}
        if isinstance(value, list | tuple):
            # Removing an item would shift the places that pointers name.
            items = [
                None if (part := self.at(place)).is_skipped else part.reduced(item)
                for place, item in enumerate(value[: self._items_wanted()])
            ]
            return sorted(items, key=_sorting_key) if self.is_unordered else items
        if isinstance(value, str) and self.folds_text:
            return folded(value)
        return value

    def skipped_parts(self, value: Any, pointer: str = "") -> Iterator[str]:
        if self.is_skipped:
            yield pointer
        elif self.is_whole:
            return
        elif isinstance(value, dict):
            for key, part in value.items():
                yield from self.at(key).skipped_parts(part, child_pointer(pointer, key))
        elif isinstance(value, list):
            by_place = any(path and path[0].isdecimal() for path in (*self.only, *self.ignore))
            for place, item in enumerate(value):
                below = child_pointer(pointer, place if by_place else EVERY_ITEM)
                yield from self.at(place).skipped_parts(item, below)

    def is_list_of_records(self, value: Any) -> bool:
        """Whether its items can be lined up with those of another answer's list."""
        if not isinstance(value, list) or self.is_unordered or self._items_wanted() is not None:
            return False
        return bool(value) and all(isinstance(item, dict) for item in value)

    def order_of(self, items: list[Any]) -> list[int]:
        """The places of a list's items, in an order that all lists which agree with it share."""
        places = range(len(items))
        if not self.is_unordered:
            return list(places)
        return sorted(places, key=lambda place: _sorting_key(self.at(place).reduced(items[place])))

    def _items_wanted(self) -> int | None:
        if all(path and path[0].isdecimal() for path in self.only):
            return max((int(path[0]) + 1 for path in self.only), default=None)
        return None


@lru_cache(maxsize=256)
def select(
    only: tuple[str, ...], ignore: tuple[str, ...], unordered: tuple[str, ...], folds_text: bool
) -> Selection:
    paths = (tuple(map(keys_of, pointers)) for pointers in (only or ("",), ignore, unordered))
    return Selection(next(paths), next(paths), next(paths), folds_text)


def _below(paths: _Paths, key: str | int) -> _Paths:
    def leads_there(first: str) -> bool:
        if isinstance(key, str):
            return first == key
        return first == EVERY_ITEM or (first.isdecimal() and int(first) == key)

    return tuple(path[1:] for path in paths if path and leads_there(path[0]))


def _sorting_key(item: Any) -> tuple[bytes, list[int | float]]:
    """Numbers count last and by size, so that items which are within a tolerance line up."""
    numbers: list[int | float] = []

    def without_numbers(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: without_numbers(value[key]) for key in sorted(value)}
        if isinstance(value, list):
            return list(map(without_numbers, value))
        if type(value) in (int, float):
            numbers.append(value)
            return 0
        return value

    return canonical(without_numbers(item)), numbers
