"""Decides whether a service exports traces, without importing OpenTelemetry where it does not."""

import os
from typing import TYPE_CHECKING

import structlog

from bidproof.errors import SetupError

if TYPE_CHECKING:
    from bidproof.runtime.health.span_export import Traces

_ASKING = ("TRACES_EXPORTER", "EXPORTER_OTLP_ENDPOINT", "EXPORTER_OTLP_TRACES_ENDPOINT")

log = structlog.get_logger()


def traces_for(service: str) -> "Traces | None":
    """The settings may be meant for other programs, so a mistake in them does not stop a market."""
    is_off = _setting("SDK_DISABLED") == "true" or _setting("TRACES_EXPORTER") == "none"
    if is_off or not any(map(_setting, _ASKING)):
        return None
    try:
        from bidproof.runtime.health.span_export import Traces

        return Traces(service)
    except ImportError:
        reason = "they need `pip install 'bidproof[traces]'`"
    except (SetupError, ValueError) as error:
        reason = str(error)
    log.warning("traces_not_exported", service=service, reason=reason)
    return None


def _setting(name: str) -> str:
    return os.environ.get(f"OTEL_{name}", "").strip().lower()
