"""Imports are most of the time that a command takes to start, and `run` starts nine processes."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module


@contextmanager
def quick_imports() -> Iterator[None]:
    """What is imported here lives as long as the process, so the collector never looks at it."""
    gc.disable()
    try:
        _import_structlog_without_rich()
        yield
    finally:
        gc.freeze()
        gc.enable()


def _import_structlog_without_rich() -> None:
    """Where it finds rich, it loads that and Pygments to draw tracebacks, and we log none."""
    if "rich" not in sys.modules:
        sys.modules["rich"] = None  # type: ignore[assignment]
        try:
            import_module("structlog")
        finally:
            del sys.modules["rich"]
