"""One call of `run`: reads its rows, and has a prepared engine finish them."""

import asyncio
import os
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from bidproof.batch.batch import Batch
from bidproof.batch.engine import Engine
from bidproof.batch.python.options import checked_options, path_of
from bidproof.batch.python.outcomes import results_of
from bidproof.batch.python.progress import Screen
from bidproof.batch.python.wording import plain_error
from bidproof.batch.read import read_batch
from bidproof.client.client import Client
from bidproof.client.login import LINK_MINUTES, Console, login_link
from bidproof.client.results import Results
from bidproof.common.text import counted
from bidproof.errors import BidproofError, Invalid
from bidproof.sheets.frames import contents_of
from bidproof.sheets.result_frames import snapshot
from bidproof.sheets.results import Result
from bidproof.sheets.rows import Hints

_SETTLING_STEPS = (
    "make this call again with review=True, which waits while you settle them in the console",
    'or with review_sheet="review.csv", which writes them to a sheet for you to fill in',
)


def as_raised(error: BidproofError, rows: Any) -> BidproofError:
    """What a call on these rows raises for an error."""
    return plain_error(error, has_lines=_is_path(rows))


def _is_path(rows: Any) -> bool:
    return isinstance(rows, str | os.PathLike)


class Call:
    def __init__(
        self, rows: Any, capability: str | None, output: Any, keywords: Mapping[str, Any]
    ) -> None:
        self._rows = rows
        self._is_file = _is_path(rows)
        self._output = output
        self._frame: Any = None
        self.options = checked_options(keywords, output)
        self.options["capability"] = capability
        self.screen = Screen(is_on=self.options.get("progress", True), has_lines=self._is_file)

    def read(self) -> Batch:
        """Read and check all the rows, with no server. Close the batch after use."""
        options = self.options | {"verify": self.options["verify"] or None}
        if self._is_file:
            return read_batch(path_of("rows", self._rows), options, self.screen)
        if hints := options.keys() & Hints.__dataclass_fields__.keys() - {"separator"}:
            raise Invalid(f"{min(hints)}= says how to read a file, but the rows are not a path")
        contents = contents_of(self._rows)
        contents.separator = options.get("separator") or ","  # for `out`
        self._frame = snapshot(self._rows)
        return read_batch(contents, options, self.screen, label="rows")

    async def do(self, client: Client) -> Results[Any]:
        """The whole call, against a market whose agents are not ours to start."""
        # An iterator may belong to its thread, as a database's cursor does.
        is_bound = isinstance(self._rows, Iterator)
        with self.read() if is_bound else await asyncio.to_thread(self.read) as batch:
            engine = Engine(client, batch, self.screen)
            await engine.prepare()
            return await self.finish(engine)

    async def finish(self, engine: Engine, console: Console | None = None) -> Results[Any]:
        batch = engine.batch
        written: list[Result] = []
        review = self.options.get("review") and partial(self._invite, engine, console)
        try:
            ending = await engine.finish(
                _SETTLING_STEPS, also=written.append, review=review or None
            )
        except BidproofError as error:
            if batch.sent:
                tasks = counted(batch.sent, "task")
                error.add_note(f"The market has {tasks} of these; make the same call to resume")
            raise
        results = results_of(
            batch, written, ending, self._output, self._frame, has_lines=self._is_file
        )
        self.screen.say(*results.summary.lines)
        return results

    async def _invite(self, engine: Engine, console: Console | None, what: str) -> None:
        waiting = f"Waiting for you in the console, to {what}."
        if console is None:
            self.screen.insist(f"{waiting} `bidproof console` prints a link to it.")
            return
        reviewed = engine.batch.submission if engine.batch.plan.goal else None
        self.screen.insist(
            f"{waiting} Open",
            f"  {await login_link(engine.client, await console(), review=reviewed)}",
            f"The link works once, within {LINK_MINUTES} minutes.",
        )
