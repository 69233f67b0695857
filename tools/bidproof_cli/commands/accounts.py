import click

from bidproof.client.client import Client
from bidproof_cli.common.connection import with_client
from bidproof_cli.common.options import json_option
from bidproof_cli.output.terminal import echo_json, echo_table


@click.command()
@json_option
def accounts(as_json: bool) -> None:
    """Show balances in credits: below 0 for those who paid, above for those who earned.

    An admin sees every account, and anyone else those of their own owner.
    """
    found = with_client(Client.accounts)
    if as_json:
        echo_json(*found)
    else:
        rows = [(account.name, account.owner, f"{account.balance:,}") for account in found]
        echo_table(("ACCOUNT", "OWNER", "BALANCE"), rows, "Nothing has been paid yet.")
