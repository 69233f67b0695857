import click

from bidproof.common.text import json_line, printable
from bidproof_cli.common.connection import with_client
from bidproof_cli.common.options import json_option
from bidproof_cli.common.steer import steer


@click.command()
@click.argument("id", required=False)
@click.option("--submission", metavar="NAME", help="Retry what failed in it, and resume it.")
@click.option(
    "--status",
    "statuses",
    type=click.Choice(("failed", "disputed", "cancelled")),
    multiple=True,
    help="Which tasks of the submission. Repeatable.  [default: failed]",
)
@json_option
def retry(id: str | None, submission: str | None, statuses: tuple[str, ...], as_json: bool) -> None:
    """Do a failed, disputed or cancelled task again, as a new revision."""
    if submission is not None and id is None:
        steer(submission, lambda found: found.retry(sorted({*statuses} or {"failed"})), as_json)
        return
    if id is None or submission is not None or statuses:
        raise click.UsageError("give either a task's ID, or --submission with any --status")
    retried = with_client(lambda client: client.retry(id))
    if as_json:
        click.echo(json_line({"id": id, **retried.model_dump()}))
    else:
        click.echo(printable(f"{id} is {retried.status}, as revision {retried.revision}"))
