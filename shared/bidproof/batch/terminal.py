"""Shows on standard error how far a batch has come, and why it waits."""

import re
import sys
import time
from collections.abc import Sequence

import click

from bidproof.batch.reporter import MAX_REASONS, Meter, Reporter, line_of
from bidproof.common.text import printable
from bidproof.protocol.views import Reason

_SECONDS_BETWEEN_LINES = 10


class Terminal(Reporter):
    def say(self, *lines: str) -> None:
        for line in lines:
            click.echo(printable(line), err=True)

    def meter(self, verb: str, total: int | None = None) -> Meter:
        return terminal_meter(verb, total)


def terminal_meter(verb: str, total: int | None = None) -> Meter:
    """A bar on a terminal, and lines elsewhere."""
    if sys.stderr.isatty():
        from bidproof.batch.bar import Bar  # rich is slow to import

        if (bar := Bar(verb, total)).can_be_drawn:
            return bar
    return _Lines(verb, total)


class _Lines(Meter):
    """A line now and then, and each new reason for waiting."""

    def __init__(self, verb: str, total: int | None) -> None:
        self._verb = verb
        self._total = total
        self._told: set[str] = set()
        self._line_due = time.monotonic() + _SECONDS_BETWEEN_LINES

    def show(self, done: int, reasons: Sequence[Reason] = ()) -> None:
        reasons = reasons[:MAX_REASONS]
        is_due = time.monotonic() >= self._line_due
        if is_due:
            self._line_due = time.monotonic() + _SECONDS_BETWEEN_LINES
            of_total = f" of {self._total:,}" if self._total else ""
            click.echo(f"{done:,}{of_total} {self._verb}", err=True)
        current = {_gist(reason): line_of(reason) for reason in reasons}
        for gist, line in current.items():
            if is_due or gist not in self._told:
                click.echo(line, err=True)
        self._told = set(current) if is_due else self._told | set(current)


def _gist(reason: Reason) -> str:
    """A line is not news just because a count in it has moved, or another task now runs."""
    return "running" if reason.kind == "running" else re.sub(r"\d+", "", reason.text)
