import sys
from dataclasses import asdict

import click

from bidproof.client.client import Client
from bidproof.common.text import counted, json_line
from bidproof.errors import Invalid
from bidproof.proofs.audit import Audit, Finding
from bidproof.proofs.checkpoints import Checkpoint, VerifierKey
from bidproof_cli.common.connection import with_client
from bidproof_cli.common.options import json_option
from bidproof_cli.common.proof_files import read_checkpoint, read_key
from bidproof_cli.output.terminal import echo_lines

EXIT_FAILED = 1
_PATIENCE_SECONDS = 30


@click.command()
@click.option(
    "--since",
    metavar="CHECKPOINT",
    help="An earlier checkpoint that the log must extend, or a file that holds it.",
)
@click.option(
    "--key",
    metavar="KEY",
    help="The verifier key, or a file that holds it.  [default: the one that the market gives]",
)
@json_option
def audit(since: str | None, key: str | None, as_json: bool) -> None:
    """Replay the log, and check it against the stored results and the accounts. For admins.

    Exits with 1, and locates each finding, if they disagree.
    """
    earlier = None if since is None else read_checkpoint(since)
    trusted = None if key is None else read_key(key)
    done = with_client(lambda client: _audit(client, earlier, trusted), patience=_PATIENCE_SECONDS)
    if as_json:
        click.echo(json_line({"ok": done.ok, **asdict(done)}))
    elif done.ok:
        extends = ", and extends the earlier checkpoint" if earlier else ""
        click.echo(f"OK: the log of size {done.size:,} matches the results and accounts{extends}.")
    else:
        echo_lines([*map(str, done.findings), f"FAILED: {counted(len(done.findings), 'finding')}."])
    if not done.ok:
        sys.exit(EXIT_FAILED)


async def _audit(client: Client, earlier: str | None, trusted: str | None) -> Audit:
    # A signature that fails is a finding, not bad usage: the log may have been replaced whole.
    key = await client.log.key()
    findings = []
    if trusted not in (None, key):
        findings.append(Finding(f"the log is signed by {key}, not by the key that was given"))
    try:
        if earlier:
            Checkpoint.open(earlier, VerifierKey.parse(key))
    except Invalid as error:
        findings.append(Finding(f"the earlier checkpoint is altered or of another log: {error}"))
        earlier = None
    done = await client.log.audit(earlier, key)
    done.findings[:0] = findings
    return done
