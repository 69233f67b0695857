import sys
from functools import partial
from typing import Any

import click

from bidproof_cli.batches.submit import prepare, submit_batch, submit_options
from bidproof_cli.common.connection import with_client

# Long enough to outlast a restart of the ledger.
_PATIENCE_SECONDS = 60
_SETTLING_STEPS = (
    "use `bidproof decision show` or `bidproof console`",
    "run this command again: it writes the results with your decisions",
)


@click.command()
@click.option(
    "--wait", is_flag=True, help="Wait for the results. --out, --out-files and --limit imply it."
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
    wait = wait or any(options[name] is not None for name in ("out", "out_files", "limit"))
    with prepare(options) as batch:
        submitting = partial(submit_batch, batch=batch, wait=wait, settling_steps=_SETTLING_STEPS)
        status = with_client(submitting, patience=_PATIENCE_SECONDS)
    sys.exit(status)
