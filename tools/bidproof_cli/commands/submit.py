import sys
from functools import partial
from typing import Any

import click

from bidproof.batch.batch import Batch
from bidproof.batch.engine import Engine
from bidproof.batch.terminal import Terminal
from bidproof.client.client import Client
from bidproof_cli.batches.options import submit_options
from bidproof_cli.batches.submit import prepare, write_ids, write_results
from bidproof_cli.common.connection import with_client
from bidproof_gateway.address import find_url

# Long enough to outlast a restart of the ledger.
_PATIENCE_SECONDS = 60
_NEED_RESULTS = (
    "out",
    "out_files",
    "limit",
    "review",
    "review_sheet",
    "accuracy",
    "sample",
    "report",
)
_SETTLING_STEPS = (
    "run this command again with --review, which prints a link to the console and waits for you",
    "or with --review-sheet review.csv, which writes them to a sheet for you to fill in",
)


@click.command()
@click.option(
    "--wait", is_flag=True, help="Wait for the results. --out, --limit and --review imply it."
)
@submit_options
def submit(wait: bool, **options: Any) -> None:
    """Submit a file of tasks to a running market.

    FILE is CSV, JSON Lines, a JSON array, .xlsx, or - for standard input. With --capability each
    row is one task's input; without, each row is a whole task. A folder gives one task for each
    file in it. Submitting a file again resumes it.

    Exits with 0 when all results are accepted, 1 when some are not, and 2 when nothing was
    submitted.
    """
    wait = wait or any(options[name] for name in _NEED_RESULTS)
    with prepare(options) as batch:
        doing = partial(_do, batch=batch, wait=wait, review=options["review"])
        status = with_client(doing, patience=_PATIENCE_SECONDS)
    sys.exit(status)


async def _do(client: Client, batch: Batch, *, wait: bool, review: bool) -> int:
    url = find_url() if review else ""

    async def console() -> str:
        return url

    engine = Engine(client, batch, Terminal())
    await engine.prepare()
    if not wait:
        return await write_ids(engine)
    return await write_results(engine, _SETTLING_STEPS, console if review else None)
