"""From a file of tasks to a file of results: what `submit` and `run` have in common."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from bidproof.batch.batch import Batch
from bidproof.batch.collect import identify
from bidproof.batch.engine import Engine
from bidproof.batch.read import read_batch
from bidproof.batch.remarks import how_to_go_on
from bidproof.batch.terminal import Terminal
from bidproof.client.client import Client
from bidproof.client.login import LINK_MINUTES, Console, login_link
from bidproof.common.text import counted
from bidproof.errors import BidproofError
from bidproof.sheets.results import STDOUT, open_results
from bidproof_cli.batches.options import as_python
from bidproof_cli.output.terminal import say

EXIT_NOT_ALL_ACCEPTED = 1


def prepare(options: dict[str, Any], verify_defaults: dict[str, Any] | None = None) -> Batch:
    """Read and check the whole file, with no server."""
    return read_batch(options["file"], as_python(options, verify_defaults or {}), Terminal())


async def write_results(
    engine: Engine, settling_steps: Sequence[str], console: Console | None
) -> int:
    """Do a batch that is prepared, and return the exit status. With `console`, people join in."""
    reviewed = engine.batch.submission if engine.batch.plan.goal else None
    review = console and partial(invite, engine.client, console, reviewed)
    with _resumable(engine.batch):
        ending = await engine.finish(settling_steps, review=review)
        say(*ending.lines)
        return 0 if ending.is_complete else EXIT_NOT_ALL_ACCEPTED
    return EXIT_NOT_ALL_ACCEPTED


async def write_ids(engine: Engine) -> int:
    """Send a batch that is prepared, and return the exit status."""
    batch = engine.batch
    with _resumable(batch):
        await engine.send()
        with open_results(STDOUT) as write:
            for entry in batch.spool.in_order():
                write(identify(entry, batch))
        if (view := await engine.client.submission(batch.submission).get()).stopped:
            say(*how_to_go_on(view, batch))
        return 0
    return EXIT_NOT_ALL_ACCEPTED


@contextmanager
def _resumable(batch: Batch) -> Iterator[None]:
    """The status for an error promises that nothing was submitted, so a later one is only told."""
    try:
        yield
    except BidproofError as error:
        if not batch.sent:
            raise
        say(f"bidproof: {error}")
        say(f"The market has {counted(batch.sent, 'task')} of this file; run again to resume.")


async def invite(client: Client, console: Console, reviewed: str | None, what: str) -> None:
    link = await login_link(client, await console(), review=reviewed)
    say(
        f"Waiting for you to {what}. Ctrl-C stops, and keeps what you have done. Open",
        f"  {link}",
        f"The link works once, within {LINK_MINUTES} minutes; `bidproof console` prints another.",
    )
