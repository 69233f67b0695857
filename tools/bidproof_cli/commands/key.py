import click

from bidproof.common.text import json_line, printable
from bidproof_cli.common.any_market import with_any_market
from bidproof_cli.common.options import json_option


@click.command()
@json_option
def key(as_json: bool) -> None:
    """Print the verifier key, which checks receipts and checkpoints. It is public."""
    verifier = with_any_market(lambda client, _: client.log.key())
    click.echo(json_line({"key": verifier}) if as_json else printable(verifier))
