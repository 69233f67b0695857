"""Exports spans as the standard `OTEL_*` settings say. This needs the extra `traces`."""

import atexit
import logging
import os
import threading
import time
from collections.abc import Iterable
from importlib.metadata import entry_points

import structlog
from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.resources import SERVICE_NAME, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.sdk.trace.sampling import ALWAYS_ON, Decision

from bidproof.errors import SetupError
from bidproof.protocol.traceparent import Traceparent
from bidproof.runtime.core.spans import Span

_OTLP = {"http/protobuf": "otlp_proto_http", "grpc": "otlp_proto_grpc"}
# One batch may end thousands of spans at once, which is more than OpenTelemetry would queue.
_QUEUED_SPANS = "10000"
_PARTING_SECONDS = 2
_WARNING_EVERY_SECONDS = 60

log = structlog.get_logger()


class _Warnings(logging.Handler):
    """OpenTelemetry's complaints, as a line of the service's log now and then."""

    _next_at = 0.0

    def emit(self, record: logging.LogRecord) -> None:
        if time.monotonic() >= self._next_at:
            self._next_at = time.monotonic() + _WARNING_EVERY_SECONDS
            log.warning("traces_not_exported", reason=record.getMessage()[:300])


logging.getLogger("opentelemetry").addHandler(_Warnings(logging.WARNING))


class _GivenIds(IdGenerator):
    """The rules choose the ids, since a span's children end earlier, and in other services."""

    span: Span

    def generate_span_id(self) -> int:
        return int(self.span.id, 16)

    def generate_trace_id(self) -> int:
        return int(self.span.trace, 16)


class Traces:
    def __init__(self, service: str) -> None:
        resource = Resource.create()
        if str(resource.attributes[SERVICE_NAME]).startswith("unknown_service"):
            resource = resource.merge(Resource({SERVICE_NAME: f"bidproof-{service}"}))
        # The ledger samples each task once, and then all its spans are exported.
        self._sampler = TracerProvider(shutdown_on_exit=False).sampler
        self._ids = _GivenIds()
        provider = TracerProvider(
            ALWAYS_ON, resource, shutdown_on_exit=False, id_generator=self._ids
        )
        queued = int(os.environ.get("OTEL_BSP_MAX_QUEUE_SIZE") or _QUEUED_SPANS)
        for name in (os.environ.get("OTEL_TRACES_EXPORTER") or "otlp").split(","):
            provider.add_span_processor(BatchSpanProcessor(_exporter(name.strip()), queued))
        self._tracer = provider.get_tracer("bidproof")
        # A collector that is down would hold up the exit for half a minute. Python starts no thread
        # at exit, so this one waits.
        self._is_ending = threading.Event()
        self._ending = threading.Thread(target=self._send_the_rest, args=[provider], daemon=True)
        self._ending.start()
        atexit.register(self._end)

    def _send_the_rest(self, provider: TracerProvider) -> None:
        self._is_ending.wait()
        provider.shutdown()

    def _end(self) -> None:
        self._is_ending.set()
        self._ending.join(_PARTING_SECONDS)

    def is_sampled(self, trace_id: str, parent: Traceparent | None) -> bool:
        decision = self._sampler.should_sample(_under(parent), int(trace_id, 16), "task").decision
        return decision is Decision.RECORD_AND_SAMPLE

    def export(self, spans: Iterable[Span]) -> None:
        for span in spans:
            self._ids.span = span
            parent = Traceparent(span.trace, span.parent, True) if span.parent else None
            attributes = {name: v for name, v in span.attributes.items() if v is not None}
            made = self._tracer.start_span(
                span.name, _under(parent), attributes=attributes, start_time=_ns(span.began_at)
            )
            if span.error:
                made.set_status(trace.StatusCode.ERROR, span.error)
            made.end(_ns(span.ended_at))


def _exporter(name: str) -> SpanExporter:
    if name == "otlp":
        protocol = (
            os.environ.get("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL")
            or os.environ.get("OTEL_EXPORTER_OTLP_PROTOCOL")
            or "http/protobuf"
        )
        name = _OTLP.get(protocol, protocol)
    for entry in entry_points(group="opentelemetry_traces_exporter", name=name):
        exporter: SpanExporter = entry.load()()
        return exporter
    raise SetupError(f"no exporter of traces named {name} is installed")


def _under(parent: Traceparent | None) -> Context:
    if parent is None:
        return Context()
    flags = trace.TraceFlags(parent.is_sampled)
    span = trace.SpanContext(int(parent.trace, 16), int(parent.span, 16), True, flags)
    return trace.set_span_in_context(trace.NonRecordingSpan(span), Context())


def _ns(seconds: float) -> int:
    return int(seconds * 1e9)
