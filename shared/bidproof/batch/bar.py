"""The bar that shows a step's progress on a terminal, with the reasons for waiting below it."""

from collections.abc import Sequence

from rich.console import Console, Group
from rich.live import Live
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.text import Text

from bidproof.batch.reporter import MAX_REASONS, Meter, line_of
from bidproof.protocol.views import Reason


class Bar(Meter):
    def __init__(self, verb: str, total: int | None) -> None:
        console = Console(stderr=True)
        self.can_be_drawn = console.is_interactive
        columns = (TextColumn(verb), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
        self._bar = Progress(*columns, console=console)
        self._step = self._bar.add_task(verb, total=total)
        self._live = Live(self._bar, console=console, transient=True, redirect_stdout=False)

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def make_room(self) -> None:
        """Take the bar off the screen until the next `show`, so that a result can be printed."""
        self._live.stop()

    def show(self, done: int, reasons: Sequence[Reason] = ()) -> None:
        lines = (Text(line_of(each), "yellow") for each in reasons[:MAX_REASONS])
        self._bar.update(self._step, completed=done)
        self._live.update(Group(self._bar, *lines))
        self._live.start()
