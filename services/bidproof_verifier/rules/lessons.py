"""Holds back what a case teaches until the cases that began before it have ended.

Quick colluders end the cases that they have to themselves long before any honest agent answers.
If cases taught in the order of their ends, speed would buy trust, and trust the draw.
"""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from bidproof.runtime.core.tables import Table
from bidproof_verifier.trust import Said

# Cases of one scope. Past it, the oldest is no longer waited for.
_LONGEST_QUEUE = 5000


@dataclass(slots=True)
class Lesson:
    """The answers to one task, of which the trust model has seen the first `seen_before`."""

    key: str
    scope: str
    task: str
    said: list[Said]
    seen_before: int


@dataclass(slots=True)
class _Place:
    number: int
    lesson: Lesson | None = None


class Lessons:
    def __init__(self) -> None:
        self.held: Table[str, Lesson] = Table("lessons", Lesson, "key")
        self._queues: dict[str, deque[_Place]] = {}
        self._awaited: dict[int, _Place] = {}

    def restore(self) -> None:
        """Call it after `expect` for each open case."""
        for lesson in self.held.values():
            self._queue(lesson.scope).append(_Place(0, lesson))

    def expect(self, scope: str, number: int) -> None:
        if number not in self._awaited:
            self._awaited[number] = place = _Place(number)
            self._queue(scope).append(place)

    def add(self, number: int, lesson: Lesson) -> None:
        self.expect(lesson.scope, number)
        self._awaited.pop(number).lesson = lesson
        # An agreement that is lost in a restart costs a little trust. A dissent may expose a liar.
        if len({one.label for one in lesson.said}) > 1:
            self.held.put(lesson)

    def due(self, is_under_way: Callable[[int], bool]) -> Iterator[Lesson]:
        """Take out those that no earlier case, by its task's number, still holds back."""
        for scope, queue in list(self._queues.items()):
            while queue:
                if lesson := queue[0].lesson:
                    self.held.drop(lesson.key)
                    yield lesson
                elif len(queue) <= _LONGEST_QUEUE and is_under_way(queue[0].number):
                    break
                else:
                    del self._awaited[queue[0].number]
                queue.popleft()
            else:
                del self._queues[scope]

    def _queue(self, scope: str) -> deque[_Place]:
        return self._queues.setdefault(scope, deque())
