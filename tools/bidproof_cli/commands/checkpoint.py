import sys

import click

from bidproof.client.client import Client
from bidproof.common.text import json_line, printable
from bidproof.errors import Invalid
from bidproof.proofs.checkpoints import Checkpoint, VerifierKey, to_base64
from bidproof_cli.common.connection import with_client
from bidproof_cli.common.options import json_option
from bidproof_cli.common.proof_files import read_checkpoint, read_key

EXIT_FAILED = 1


@click.command()
@click.option(
    "--since",
    metavar="CHECKPOINT",
    help="Check that the log still extends this earlier checkpoint, or the one in this file.",
)
@click.option(
    "--key",
    metavar="KEY",
    help="With --since: the verifier key, or a file that holds it.  [default: the market's]",
)
@json_option
def checkpoint(since: str | None, key: str | None, as_json: bool) -> None:
    """Print the latest checkpoint of the log, as a signed note.

    Keep it outside the market: --since then detects any rewrite of what it covers, and exits
    with 1. Anyone may ask for that.
    """
    if since is not None:
        _check(read_checkpoint(since), None if key is None else read_key(key), as_json=as_json)
        return
    if key is not None:
        raise click.UsageError("--key needs --since")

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


def _check(earlier: str, key: str | None, *, as_json: bool) -> None:
    failure = with_client(lambda client: _failure(client, earlier, key))
    if as_json:
        click.echo(json_line({"ok": not failure, "failures": [failure] if failure else []}))
    elif failure:
        click.echo(printable(f"FAILED: {failure}"))
    else:
        click.echo("OK: the log still holds, unchanged, all that it held at that checkpoint.")
    if failure:
        sys.exit(EXIT_FAILED)


async def _failure(client: Client, earlier: str, key: str | None) -> str | None:
    try:
        if await client.log.extends(earlier, key):
            return None
    except Invalid as error:  # not bad usage: the log may have been replaced whole
        return f"that checkpoint is altered, or one key did not sign both it and this log: {error}"
    return "the log has lost or changed entries that it held at that checkpoint"
