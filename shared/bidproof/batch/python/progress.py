"""Shows how a call is going: in a notebook's cell, or on standard error."""

import html
import sys
from collections.abc import Sequence
from typing import Any

from bidproof.batch.python.wording import for_python
from bidproof.batch.reporter import MAX_REASONS, Meter, Reporter, line_of
from bidproof.batch.terminal import Terminal, terminal_meter
from bidproof.common.text import printable
from bidproof.protocol.views import Reason


class Screen(Reporter):
    def __init__(self, *, is_on: bool, has_lines: bool) -> None:
        self._is_on = is_on
        self._has_lines = has_lines

    def say(self, *lines: str) -> None:
        if self._is_on:
            self.insist(*lines)

    def insist(self, *lines: str) -> None:
        """Say it even with progress switched off."""
        worded = [for_python(line, has_lines=self._has_lines) for line in lines]
        if not _is_notebook():
            Terminal().say(*worded)
        elif worded:  # a notebook paints standard error red
            print(*map(printable, worded), sep="\n", flush=True)

    def meter(self, verb: str, total: int | None = None) -> Meter:
        if not self._is_on:
            return Meter()
        return _NotebookMeter(verb, total) if _is_notebook() else terminal_meter(verb, total)


def _is_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return hasattr(ipython and ipython.get_ipython(), "kernel")


class _NotebookMeter(Meter):
    """A bar that needs no widgets, and is gone when its step ends."""

    def __init__(self, verb: str, total: int | None) -> None:
        self._verb = verb
        self._total = total
        self._output: Any = None

    def __exit__(self, *_: object) -> None:
        if self._output:
            self._output.update({"text/plain": "", "text/html": ""}, raw=True)

    def show(self, done: int, reasons: Sequence[Reason] = ()) -> None:
        from IPython.display import display

        of_total = f" of {self._total:,}" if self._total else ""
        lines = [f"{done:,}{of_total} {self._verb}", *map(line_of, reasons[:MAX_REASONS])]
        extent = f' value="{done}" max="{self._total}"' if self._total else ""
        bar = {
            "text/plain": "\n".join(lines),
            "text/html": f"<progress{extent}></progress> {'<br>'.join(map(html.escape, lines))}",
        }
        if self._output:
            self._output.update(bar, raw=True)
        else:
            self._output = display(bar, raw=True, display_id=True)
