"""How a batch tells its user what happens. These say nothing, until a terminal overrides them."""

from collections.abc import Iterator, Sequence
from typing import Self, TypeVar

from bidproof.common.text import printable
from bidproof.protocol.views import Reason

T = TypeVar("T")

_ITEMS_BETWEEN_UPDATES = 1000
MAX_REASONS = 5
_LABELS = {"running": "running ", "routine": ""}


def line_of(reason: Reason) -> str:
    return printable(_LABELS.get(reason.kind, "waiting: ") + reason.text)


class Meter:
    """Shows how far one step has come, while its `with` block lasts."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def show(self, done: int, reasons: Sequence[Reason] = ()) -> None:
        pass

    def make_room(self) -> None:
        """A result is about to be printed where the meter is."""

    def counting(self, items: Iterator[T]) -> Iterator[T]:
        for done, item in enumerate(items, 1):
            yield item
            if done % _ITEMS_BETWEEN_UPDATES == 0:
                self.show(done)


class Reporter:
    def say(self, *lines: str) -> None:
        pass

    def meter(self, verb: str, total: int | None = None) -> Meter:
        return Meter()
