import asyncio
import json
import sys

import click

from bidproof.client import Client
from bidproof.errors import BidproofError, Unavailable
from bidproof.operations import Ailment
from bidproof.settings import Home
from bidproof_cli.terminal import printable

_PATIENCE_SECONDS = 4
# These reasons mean that work flows.
_ORDINARY = ("waiting for a free slot", "waiting for the verdict", "waiting for sealed bids")


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def doctor(as_json: bool) -> None:
    """Say what is wrong with the market, and what to do. Exits with 1 if anything is."""
    found = [*_loose_secrets(), *asyncio.run(_examine())]
    if as_json:
        click.echo(json.dumps([{"part": part, **vars(ailment)} for part, ailment in found]))
    else:
        for part, ailment in found:
            click.echo(printable(f"{part}: {ailment.problem}"))
            click.echo(printable(f"  -> {ailment.remedy}"))
        if not found:
            click.echo("Every service answers, and nothing is stuck.")
    sys.exit(bool(found))


def _loose_secrets() -> list[tuple[str, Ailment]]:
    home = Home.from_environment().path
    secrets = (
        path
        for folder in ("", "*/", "*/*/")
        for kind in ("creds", "seed")
        for path in home.glob(f"{folder}*.{kind}")
    )
    return [
        ("secrets", Ailment(problem=f"others can read {path}", remedy="chmod 600 it"))
        for path in secrets
        if path.stat().st_mode & 0o077
    ]


async def _examine() -> list[tuple[str, Ailment]]:
    try:
        async with Client.connect(patience=_PATIENCE_SECONDS) as client:
            return await _of_market(client)
    except BidproofError as error:
        remedy = "check BIDPROOF_DIR, BIDPROOF_NATS_URL and BIDPROOF_CREDS; doctor needs an admin's"
        if isinstance(error, Unavailable):
            remedy = "start `bidproof dev`, or nats-server, and check BIDPROOF_NATS_URL"
        return [("connection", Ailment(problem=str(error), remedy=remedy))]


async def _of_market(client: Client) -> list[tuple[str, Ailment]]:
    try:
        conditions = await client.operations.diagnose()
        progress = await client.progress()
    except Unavailable:
        remedy = "start `bidproof serve ledger`; if it runs, check Postgres, its log and /readyz"
        return [("ledger", Ailment(problem="it does not answer", remedy=remedy))]
    found = [(each.service, ailment) for each in conditions for ailment in each.ailments]
    for reason in progress.waiting:
        if not reason.startswith(_ORDINARY) and "%" not in reason:
            remedy = "`bidproof agents` shows who is online, and `bidproof tasks` which tasks wait"
            found.append(("tasks", Ailment(problem=reason, remedy=remedy)))
    if disputed := progress.counts.get("disputed"):
        problem = f"{disputed:,} disputed, which only a person can settle"
        found.append(("tasks", Ailment(problem=problem, remedy="see `bidproof decision list`")))
    return found
