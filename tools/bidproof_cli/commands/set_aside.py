import click

from bidproof.client import Client
from bidproof.errors import NotFound
from bidproof.operations import SetAsideMessage
from bidproof.wording import printable
from bidproof_cli.connecting import with_client
from bidproof_cli.options import json_option
from bidproof_cli.terminal import echo_json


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
