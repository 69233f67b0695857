import click

from bidproof_cli.common.connection import with_client
from bidproof_cli.common.options import json_option
from bidproof_cli.output.terminal import echo_json


@click.command()
@click.argument("id")
@click.option(
    "--revision", type=click.IntRange(1), metavar="N", help="An earlier revision of the task."
)
@json_option
def receipt(id: str, revision: int | None, as_json: bool) -> None:
    """Print the proof of who did a task and who checked it, always as JSON.

    It holds the task's input and output. `bidproof check` checks it with no server.
    """
    echo_json(with_client(lambda client: client.log.receipt(id, revision)))
