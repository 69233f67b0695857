"""`bidproof console`: a link that signs one browser in."""

import click

from bidproof.client.login import LINK_MINUTES, login_link
from bidproof.common.text import json_line, printable
from bidproof_cli.common.connection import with_client
from bidproof_cli.common.options import json_option
from bidproof_gateway.address import find_url


@click.command()
@click.argument("name", required=False)
@json_option
def console(name: str | None, as_json: bool) -> None:
    """Print a link that signs you in to the web console or, for an admin, one for NAME.

    It works once, within 10 minutes. BIDPROOF_GATEWAY_URL names a gateway elsewhere.
    """
    link = with_client(lambda client: login_link(client, find_url(), name))
    click.echo(json_line({"url": link}) if as_json else printable(link))
    if not as_json:
        click.echo(f"The link works once, within {LINK_MINUTES} minutes.", err=True)
