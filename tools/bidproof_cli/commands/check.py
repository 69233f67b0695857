import sys

import click

from bidproof.certificates.certificate import FORMAT, NOT_PROVEN
from bidproof.certificates.check import check_certificate
from bidproof.common.text import json_line
from bidproof.errors import Invalid
from bidproof.proofs.receipts import check_receipt
from bidproof.wording.receipts import findings
from bidproof_cli.common.documents import read_bytes
from bidproof_cli.common.options import json_option
from bidproof_cli.common.proof_files import read_key
from bidproof_cli.output.terminal import echo_lines

EXIT_FAILED = 1


@click.command()
@click.argument("file", metavar="PROOF")
@click.option("--results", metavar="FILE", help="The results that a certificate covers.")
@click.option(
    "--key",
    required=True,
    metavar="KEY",
    help="What `bidproof key` prints, or a file that holds it. Get it from a source you trust.",
)
@json_option
def check(file: str, results: str | None, key: str, as_json: bool) -> None:
    """Check a receipt or a certificate, with no server.

    Of a receipt it checks the signatures, hashes and consensus. Of a certificate it repeats the
    draw and the arithmetic, and compares every row of --results.

    Exits with 1, and says what failed, if any value was changed.
    """
    content = read_bytes(file)
    if results:
        _check_certificate(content, read_key(key), results, as_json=as_json)
        return
    checked = check_receipt(content, read_key(key))
    if not checked.receipt and FORMAT.encode() in content:
        raise Invalid(f"{file} is a certificate; name the file that it covers with --results")
    if as_json:
        found = {"failures": checked.failures, "not_recomputed": checked.not_recomputed}
        click.echo(json_line({"ok": checked.ok, **found}))
    else:
        echo_lines(findings(checked))
    if not checked.ok:
        sys.exit(EXIT_FAILED)


def _check_certificate(content: bytes, key: str, results: str, *, as_json: bool) -> None:
    checked = check_certificate(content, key, results)
    if as_json:
        claim = checked.claim and checked.claim.model_dump()
        found = {"failures": checked.failures, "claim": claim, "not_proven": NOT_PROVEN}
        click.echo(json_line({"ok": checked.ok, **found}))
    elif checked.claim:
        first, *rest = checked.claim.lines()
        echo_lines([f"OK: {first}", *rest, *(f"Not proven: {gap}" for gap in NOT_PROVEN)])
    else:
        echo_lines(f"FAILED: {failure}" for failure in checked.failures)
    if not checked.ok:
        sys.exit(EXIT_FAILED)
