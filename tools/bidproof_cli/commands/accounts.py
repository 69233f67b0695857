import click

from bidproof.client import Client
from bidproof_cli.connecting import json_option, with_client
from bidproof_cli.terminal import aligned, json_line


@click.command()
@json_option
def accounts(as_json: bool) -> None:
    """Show balances in credits: below 0 for those who paid, above for those who earned.

    An admin sees every account, and anyone else those of their own owner.
    """
    found = with_client(Client.accounts)
    if as_json:
        for account in found:
            click.echo(json_line(account.model_dump(mode="json")))
    elif found:
        rows = [(account.name, account.owner, f"{account.balance:,}") for account in found]
        click.echo("\n".join(aligned([("ACCOUNT", "OWNER", "BALANCE"), *rows])))
    else:
        click.echo("Nothing has been paid yet.", err=True)
