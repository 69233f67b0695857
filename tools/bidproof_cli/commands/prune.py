from datetime import UTC, datetime, timedelta

import click

from bidproof.common.text import counted
from bidproof_cli.common.connection import with_client


@click.command()
@click.option("--older-than", "days", type=click.IntRange(0, 36_500), metavar="DAYS", required=True)
@click.confirmation_option(prompt="Erase the inputs, outputs and files of older tasks for good?")
def prune(days: int) -> None:
    """Erase the payloads of tasks that ended more than DAYS ago. The log still audits."""
    before = datetime.now(UTC) - timedelta(days=days)
    tasks, files = with_client(lambda client: client.operations.prune(before))
    click.echo(f"Pruned {counted(tasks, 'task')} and {counted(files, 'file')}.")
