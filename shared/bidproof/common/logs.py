"""Structured logs on standard error. They name tasks, and never hold a secret or a payload."""

import json
import logging
import os
import sys
import traceback

import structlog

from bidproof.errors import SetupError

# Made once, which structlog's own renderer does for every line.
_ENCODER = json.JSONEncoder(default=repr)


def configure(default_level: str = "info") -> None:
    """Log JSON lines, or coloured text on a terminal. For programs; a library leaves this be."""
    name = os.environ.get("BIDPROOF_LOG_LEVEL") or default_level
    level = logging.getLevelNamesMapping().get(name.upper())
    if level is None:
        raise SetupError(f"BIDPROOF_LOG_LEVEL is {name!r}; use debug, info, warning or error")
    on_terminal = sys.stderr.isatty()
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            structlog.dev.ConsoleRenderer() if on_terminal else _as_json,
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )


def _as_json(logger: object, level: str, event: structlog.typing.EventDict) -> str:
    return _ENCODER.encode(event)


def origin(error: BaseException) -> str:
    """An exception's type and place. Its text is left out, since that may quote a payload."""
    frames = traceback.extract_tb(error.__traceback__)[-3:]
    places = " < ".join(f"{frame.filename}:{frame.lineno}" for frame in reversed(frames))
    return f"{type(error).__name__} at {places}"
