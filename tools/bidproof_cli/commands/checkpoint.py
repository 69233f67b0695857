import click

from bidproof.client.client import Client
from bidproof.common.text import json_line, printable
from bidproof.proofs.checkpoints import Checkpoint, VerifierKey, to_base64
from bidproof_cli.common.connection import with_client
from bidproof_cli.common.options import json_option


@click.command()
@json_option
def checkpoint(as_json: bool) -> None:
    """Print the latest checkpoint of the log, as a signed note.

    Keep it outside the market: `audit --since` then detects any rewrite of what it covers.
    """

    async def look_up(client: Client) -> tuple[str, str]:
        return await client.log.checkpoint(), await client.log.key()

    note, key = with_client(look_up)
    signed = Checkpoint.open(note, VerifierKey.parse(key))
    if as_json:
        fields = {"origin": signed.origin, "size": signed.size, "root": to_base64(signed.root)}
        click.echo(json_line({**fields, "checkpoint": note}))
    else:
        # A note is UTF-8 whatever the terminal's encoding.
        click.echo("\n".join(map(printable, note.split("\n"))).encode(), nl=False)
