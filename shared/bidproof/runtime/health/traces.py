"""Decides whether a service exports traces, without importing OpenTelemetry where it does not."""

import os
from importlib.util import find_spec
from typing import TYPE_CHECKING

import structlog

from bidproof.errors import SetupError

if TYPE_CHECKING:
    from bidproof.runtime.health.span_export import Traces

_ASKING = ("TRACES_EXPORTER", "EXPORTER_OTLP_ENDPOINT", "EXPORTER_OTLP_TRACES_ENDPOINT")
_NO_EXTRA = "OTEL_ settings ask for traces, which need `pip install 'bidproof[traces]'`"

log = structlog.get_logger()


def traces_for(service: str) -> "Traces | None":
    """The settings may be meant for other programs, so a mistake in them does not stop a market."""
    if not _are_wanted():
        return None
    try:
        from bidproof.runtime.health.span_export import Traces

        return Traces(service)
    except ImportError:
        reason = _NO_EXTRA
    except (SetupError, ValueError) as error:
        reason = str(error)
    log.warning("traces_not_exported", service=service, reason=reason)
    return None


def why_none_are_sent() -> str | None:
    """What can be told without starting a service, for a command whose services log to files."""
    has_extra = find_spec("opentelemetry") and find_spec("opentelemetry.sdk")
    return _NO_EXTRA if _are_wanted() and not has_extra else None


def _are_wanted() -> bool:
    is_off = _setting("SDK_DISABLED") == "true" or _setting("TRACES_EXPORTER") == "none"
    return not is_off and any(map(_setting, _ASKING))


def _setting(name: str) -> str:
    return os.environ.get(f"OTEL_{name}", "").strip().lower()
