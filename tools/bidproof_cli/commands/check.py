import sys
from collections.abc import Iterator

import click

from bidproof.common.text import json_line
from bidproof.proofs.receipts import Checked, Receipt, check_receipt
from bidproof_cli.common.documents import read_bytes
from bidproof_cli.common.options import json_option
from bidproof_cli.common.proof_files import read_key
from bidproof_cli.output.terminal import echo_lines

EXIT_FAILED = 1


@click.command()
@click.argument("file", metavar="RECEIPT")
@click.option(
    "--key",
    required=True,
    metavar="KEY",
    help="What `bidproof key` prints, or a file that holds it. Get it from a source you trust.",
)
@json_option
def check(file: str, key: str, as_json: bool) -> None:
    """Check a receipt's signatures, hashes and consensus, with no server.

    Exits with 1, and says what failed, if any value was changed.
    """
    checked = check_receipt(read_bytes(file), read_key(key))
    if as_json:
        found = {"failures": checked.failures, "not_recomputed": checked.not_recomputed}
        click.echo(json_line({"ok": checked.ok, **found}))
    else:
        echo_lines(_describe(checked))
    if not checked.ok:
        sys.exit(EXIT_FAILED)


def _describe(checked: Checked) -> Iterator[str]:
    if checked.ok and checked.receipt:
        yield from _proven(checked.receipt)
    yield from (f"FAILED: {failure}" for failure in checked.failures)
    yield from (f"Not recomputed: {gap}" for gap in checked.not_recomputed)


def _proven(receipt: Receipt) -> Iterator[str]:
    basis = f" ({receipt.basis})" if receipt.basis else ""
    yield (
        f"OK: {receipt.requester}/{receipt.id}, revision {receipt.revision}, is "
        f"{receipt.status}{basis} in entry {receipt.index} of the log."
    )
    for answer in receipt.answers:
        yield f"  {answer.kind} by {answer.agent}, owner {answer.owner}"
