import sys
from functools import partial
from pathlib import Path
from typing import Any

import click

from bidproof.batch.certify.certificate_file import save_certificate
from bidproof.batch.certify.certifier import Certifier
from bidproof.batch.certify.reach import goal_of, reach
from bidproof.batch.ledger_results import write_results
from bidproof.batch.review_file import ReviewFile
from bidproof.batch.terminal import Terminal
from bidproof.client.client import Client
from bidproof.client.login import Console
from bidproof.errors import Invalid
from bidproof.sheets.results import check_destination
from bidproof_cli.batches.options import review_options
from bidproof_cli.batches.submit import invite
from bidproof_cli.common.any_market import with_any_market
from bidproof_cli.common.foreground import agent_options
from bidproof_cli.output.terminal import say

EXIT_NOT_REACHED = 1


@click.command()
@click.argument("submission")
@review_options
@click.option("--out", metavar="FILE", help="Write the results here, and the certificate beside.")
@agent_options(required=False)
def certify(
    submission: str, out: str | None, targets: tuple[Path, ...], copies: int, **options: Any
) -> None:
    """Certify the accuracy of a batch that is done, or measure it.

    It has as few rows reviewed as it can. Run it again to go on. After `run`, it starts the
    folder's market itself: give --agents if one of them is the --reference.

    Exits with 0 once the goal is reached, 1 while reviews are lacking, and 2 on an error.
    """
    if not (goal := goal_of(options)):
        raise Invalid("give --accuracy, such as 0.95, or --sample, such as 100")
    if out:
        check_destination(out, "")
    sheet = ReviewFile(options["review_sheet"]) if options["review_sheet"] else None
    if sheet:
        sheet.check(out=out)

    async def do(client: Client, console: Console) -> bool:
        certifier = Certifier(client, submission)
        to_console = partial(invite, client, console, submission) if options["review"] else None
        standing, steps = await reach(certifier, goal, Terminal(), sheet, to_console)
        say(*standing.lines(), *steps)
        if out:
            await write_results(client, submission, out)
        if standing.claim:
            say(*await save_certificate(certifier, out))
        return standing.meets(goal)

    sys.exit(0 if with_any_market(do, targets, copies) else EXIT_NOT_REACHED)
