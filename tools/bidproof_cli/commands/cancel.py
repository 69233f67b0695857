import sys

import click

from bidproof.client.submission import Submission
from bidproof.common.text import json_line, printable
from bidproof_cli.common.connection import with_client
from bidproof_cli.common.options import json_option
from bidproof_cli.common.steer import steer

EXIT_TOO_LATE = 1


@click.command()
@click.argument("id", required=False)
@click.option("--submission", metavar="NAME", help="Stop all its tasks that are not final.")
@json_option
def cancel(id: str | None, submission: str | None, as_json: bool) -> None:
    """Stop a task, and fail those that need it.

    Exits with 1 if the task had already been accepted or had failed.
    """
    if submission is not None and id is None:
        steer(submission, Submission.cancel, as_json)
        return
    if id is None or submission is not None:
        raise click.UsageError("give either a task's ID or --submission")
    outcome = with_client(lambda client: client.cancel(id))
    if as_json:
        click.echo(json_line({"id": id, **outcome.model_dump()}))
    elif outcome.won:
        click.echo(printable(f"{id} is cancelled"))
    else:
        click.echo(printable(f"Too late: {id} has already ended as {outcome.status}"))
    sys.exit(0 if outcome.won else EXIT_TOO_LATE)
