"""`bidproof run`: start a market, do a file of tasks, and stop."""

import signal
import sys
from pathlib import Path
from typing import Any

import click

from bidproof.batch.batch import Batch
from bidproof.batch.terminal import Terminal
from bidproof.common import logs
from bidproof_cli.batches.options import submit_options
from bidproof_cli.batches.submit import prepare, write_results
from bidproof_cli.common.foreground import (
    agent_options,
    command_forks,
    quoting_logs,
    require_services,
    until_signalled,
)
from bidproof_cli.output.terminal import say
from bidproof_local.agents.targets import Lineup, line_up
from bidproof_local.batches import VERIFY_DEFAULTS, check_lineup, prepared
from bidproof_local.forks.servers import ForkServers

require_services()

_SETTLING_STEPS = (
    "run this command again with --review, which opens the console and waits for you",
    "or with --review-sheet review.csv, which writes them to a sheet for you to fill in",
)


@click.command()
@submit_options
@agent_options(required=True)
def run(targets: tuple[Path, ...], copies: int, **options: Any) -> None:
    """Start a market with your agents, do the tasks in FILE, write the results, and stop.

    Its state is kept in BIDPROOF_DIR (default .bidproof). Run it again to resume, or after an edit:
    it says what has changed, and calls only the agents whose answers it lacks.

    Exits with 0 when all tasks are accepted, 1 when some are not, and 2 on an error.
    """
    logs.configure("error")
    with quoting_logs():
        forks = command_forks()
        lineup = line_up(targets, copies, forks.agents)
        # The pool keeps unfinished tasks from agents of another definition, and so from their runs.
        options["pool"] = options["pool"] or lineup.pool
        with prepare(options, VERIFY_DEFAULTS) as batch:
            say(*check_lineup(batch, lineup))
            outcome = until_signalled(_do(batch, lineup, forks, review=options["review"]))
    if isinstance(outcome, signal.Signals):
        say("stopped; run the same command again to resume")
        sys.exit(128 + outcome)
    sys.exit(outcome)


async def _do(batch: Batch, lineup: Lineup, forks: ForkServers, *, review: bool) -> int:
    async with prepared(batch, lineup, Terminal(), forks) as (market, engine):
        console = market.start_gateway if review else None
        return await market.while_healthy(write_results(engine, _SETTLING_STEPS, console))
