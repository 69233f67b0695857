"""`bidproof run`: start a market, do a file of tasks, and stop."""

import signal
import sys
from pathlib import Path
from typing import Any

import click

from bidproof.batch.bill import unfinished
from bidproof.client.client import Client
from bidproof.common import logs
from bidproof.common.text import counted
from bidproof.transport.settings import DeploymentDir
from bidproof_cli.batches.submit import Batch, prepare, submit_batch, submit_options
from bidproof_cli.common.foreground import agent_options, quoting_logs, until_signalled
from bidproof_cli.output.terminal import say
from bidproof_local.agents.policy import check_satisfiable, price_remarks
from bidproof_local.agents.targets import Lineup, line_up
from bidproof_local.market import LocalMarket

# No other agent will ever join, so a long wait for a verifier is time lost.
_VERIFY_DEFAULTS = {"wait": 30}
# The market is about to stop, and decisions need one that runs.
_SETTLING_STEPS = (
    "start `bidproof dev` here, which opens this market again",
    "in another terminal, use `bidproof console` or `bidproof decision show`",
    "stop `dev` and run this command again: it writes the results with your decisions",
)


@click.command()
@submit_options
@agent_options(required=True)
def run(targets: tuple[Path, ...], copies: int, **options: Any) -> None:
    """Start a market with your agents, do the tasks in FILE, write the results, and stop.

    Its state is kept in BIDPROOF_DIR (default .bidproof). Run it again to resume: accepted results
    are reused for as long as the agents' code, prompts and models are unchanged.

    Disputes wait there for a person. Start `bidproof dev`, settle them with `bidproof console` or
    `bidproof decision`, stop it, and run this again for the results.

    Exits with 0 when all tasks are accepted, 1 when some are not, and 2 on an error.
    """
    logs.configure("error")
    with quoting_logs():
        lineup = line_up(targets, copies)
        # The pool keeps unfinished tasks from agents of another definition, and so from their runs.
        options["pool"] = options["pool"] or lineup.pool
        with prepare(options, salt=lineup.definition, verify_defaults=_VERIFY_DEFAULTS) as batch:
            for terms in batch.demands:
                check_satisfiable(terms, lineup.agents)
                say(*price_remarks(terms, lineup.agents))
            outcome = until_signalled(_do(batch, lineup))
    if isinstance(outcome, signal.Signals):
        say("stopped; run the same command again to resume")
        sys.exit(128 + outcome)
    sys.exit(outcome)


async def _do(batch: Batch, lineup: Lineup) -> int:
    async with LocalMarket.running(DeploymentDir.from_environment(), lineup.agents, say) as market:
        for remark in lineup.remarks:
            say(remark)
        if others := await _unfinished(market.admin) - await _unfinished(market.admin, batch):
            say(
                f"the market also holds {counted(others, 'unfinished task')} from before, which "
                "this run does not wait for or count; only the agents they were meant for do them"
            )
        submitting = submit_batch(market.admin, batch, wait=True, settling_steps=_SETTLING_STEPS)
        return await market.while_healthy(submitting)


async def _unfinished(admin: Client, batch: Batch | None = None) -> int:
    progress = await admin.progress(batch.submission if batch else None)
    return unfinished(progress.counts)
