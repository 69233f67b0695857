from datetime import UTC, datetime, timedelta
from pathlib import Path

import click

from bidproof.common.text import counted
from bidproof.transport.settings import DeploymentDir
from bidproof_cli.common.connection import with_client
from bidproof_executor.held.answers import erase
from bidproof_executor.held.database import SUFFIX, folder_of


@click.command()
@click.option("--older-than", "days", type=click.IntRange(0, 36_500), metavar="DAYS", required=True)
@click.confirmation_option(prompt="Erase the inputs, outputs and files of older tasks for good?")
def prune(days: int) -> None:
    """Erase the payloads of tasks that ended more than DAYS ago. The log still audits.

    It also erases older answers that the agents of `run` and `dev` hold in BIDPROOF_DIR.
    """
    before = datetime.now(UTC) - timedelta(days=days)
    # First, as it needs no market.
    if answers := sum(erase(folder, before.timestamp()) for folder in _stores_of_local_agents()):
        click.echo(f"Erased {counted(answers, 'held answer')}.")
    tasks, files = with_client(lambda client: client.operations.prune(before))
    click.echo(f"Pruned {counted(tasks, 'task')} and {counted(files, 'file')}.")


def _stores_of_local_agents() -> list[Path]:
    agents = DeploymentDir.from_environment().path / "agents"
    return sorted({*agents.glob(f"*{SUFFIX}"), *map(folder_of, agents.glob("*.creds"))})
