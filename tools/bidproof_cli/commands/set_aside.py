import click

from bidproof.client.client import Client
from bidproof.common.text import printable
from bidproof.errors import NotFound
from bidproof.protocol.admin import SetAsideMessage
from bidproof_cli.common.connection import with_client
from bidproof_cli.common.options import json_option
from bidproof_cli.output.terminal import echo_json


@click.command("set-aside")
@click.option("--replay", "ids", metavar="ID", multiple=True, help="Apply it again. Repeatable.")
@json_option
def set_aside(ids: tuple[str, ...], as_json: bool) -> None:
    """List the messages that made a service's rule or write fail, or replay some."""

    async def replay_and_list(client: Client) -> list[SetAsideMessage]:
        for id in ids:
            if not (
                service := next((m.service for m in await _listed(client) if m.id == id), None)
            ):
                raise NotFound(f"no message {id!r} is set aside")
            await client.operations.replay(service, id)
        return await _listed(client)

    messages = with_client(replay_and_list)
    if as_json:
        echo_json(*messages)
        return
    for message in messages:
        click.echo(
            printable(f"{message.id}  {message.at:%F %T}  {message.service}  {message.source}")
        )
        click.echo(printable(f"  {message.reason}"))
    if not messages:
        click.echo("No message is set aside.")


async def _listed(client: Client) -> list[SetAsideMessage]:
    return [message for each in await client.operations.diagnose() for message in each.set_aside]
