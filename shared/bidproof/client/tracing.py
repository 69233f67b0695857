"""Finds the span that the tasks being submitted belong under."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from bidproof.protocol.traceparent import Traceparent

_given: ContextVar[str] = ContextVar("traceparent")


@contextmanager
def under(traceparent: str) -> Iterator[None]:
    """For a program that submits on behalf of another, whose header this is."""
    token = _given.set(traceparent)
    try:
        yield
    finally:
        _given.reset(token)


def current_traceparent() -> Traceparent | None:
    if (given := _given.get(None)) is not None:
        return Traceparent.read(given)
    # A program that has not imported OpenTelemetry has no span of its own.
    trace = sys.modules.get("opentelemetry.trace")
    if trace and (span := trace.get_current_span().get_span_context()).is_valid:
        return Traceparent(
            f"{span.trace_id:032x}", f"{span.span_id:016x}", span.trace_flags.sampled
        )
    return Traceparent.read(os.environ.get("TRACEPARENT"))
