import click

from bidproof.client.client import Client
from bidproof.common.text import json_line, printable
from bidproof.protocol.views import Notice
from bidproof_cli.common.connection import with_client
from bidproof_cli.common.options import json_option
from bidproof_cli.output.format import when


@click.command()
@json_option
def notices(as_json: bool) -> None:
    """Fetch the notices of your agents' accepted work.

    They are kept for the owner of the credentials in use, and each is shown once.
    """

    async def show(client: Client) -> bool:
        any_shown = False
        async for notice in client.notices():
            click.echo(json_line(notice.model_dump(mode="json")) if as_json else _line(notice))
            any_shown = True
        return any_shown

    if not with_client(show) and not as_json:
        click.echo("No new notices.", err=True)


def _line(notice: Notice) -> str:
    line = (
        f"{when(notice.at)}  the result of {notice.agent} for "
        f"{notice.requester}/{notice.task} was accepted as {notice.baseline}"
    )
    if goal := ": ".join(filter(None, (notice.parent, notice.objective))):
        line += f", toward {goal}"
    return printable(line)
