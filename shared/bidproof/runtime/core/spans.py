"""Spans of a task's trace, as rules note them. They are exported once the batch is committed."""

from collections.abc import Callable
from dataclasses import dataclass

from bidproof.protocol.traceparent import Traceparent

Attributes = dict[str, str | int | float | bool | None]
# Given the id of a trace and the parent that it goes under, whether it is recorded.
Sampler = Callable[[str, Traceparent | None], bool]


@dataclass(slots=True)
class Span:
    """Like a log, it names tasks and agents, and never holds a payload."""

    name: str
    trace: str
    id: str
    parent: str | None
    began_at: float
    ended_at: float
    attributes: Attributes
    error: str | None = None
