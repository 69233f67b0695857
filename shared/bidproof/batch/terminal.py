"""Shows on standard error how far a batch has come, and why it waits."""

import re
import sys
import time
from collections.abc import Sequence

import click
from rich.console import Console, Group
from rich.live import Live
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.text import Text

from bidproof.batch.reporter import Meter, Reporter
from bidproof.common.text import printable
from bidproof.protocol.views import Reason

_SECONDS_BETWEEN_LINES = 10
MAX_REASONS = 5
_LABELS = {"running": "running ", "routine": ""}


class Terminal(Reporter):
    def say(self, *lines: str) -> None:
        for line in lines:
            click.echo(printable(line), err=True)

    def meter(self, verb: str, total: int | None = None) -> Meter:
        return TerminalMeter(verb, total)


class TerminalMeter(Meter):
    """A bar on a terminal. Elsewhere, a line now and then, and each new reason for waiting."""

    def __init__(self, verb: str, total: int | None = None) -> None:
        self._verb = verb
        self._total = total
        self._told: set[str] = set()
        self._line_due = time.monotonic() + _SECONDS_BETWEEN_LINES
        console = Console(stderr=True)
        self._bar = Progress(
            TextColumn(verb),
            BarColumn(),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
            console=console,
        )
        self._step = self._bar.add_task(verb, total=total)
        self._live = None
        if sys.stderr.isatty() and console.is_interactive:
            self._live = Live(self._bar, console=console, transient=True, redirect_stdout=False)

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._live.stop()

    def make_room(self) -> None:
        """Take the bar off the screen until the next `show`, so that a result can be printed."""
        if self._live:
            self._live.stop()

    def show(self, done: int, reasons: Sequence[Reason] = ()) -> None:
        reasons = reasons[:MAX_REASONS]
        if self._live:
            self._bar.update(self._step, completed=done)
            self._live.update(
                Group(self._bar, *(Text(line_of(each), "yellow") for each in reasons))
            )
            self._live.start()
            return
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


def line_of(reason: Reason) -> str:
    return printable(_LABELS.get(reason.kind, "waiting: ") + reason.text)


def _gist(reason: Reason) -> str:
    """A line is not news just because a count in it has moved, or another task now runs."""
    return "running" if reason.kind == "running" else re.sub(r"\d+", "", reason.text)
