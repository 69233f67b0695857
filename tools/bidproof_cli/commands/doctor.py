import asyncio
import os
import sys
from contextlib import suppress

import click

from bidproof.client.client import Client
from bidproof.common.text import json_line, printable
from bidproof.errors import BidproofError, Unavailable
from bidproof.protocol.admin import Ailment
from bidproof.runtime.config import ServiceFolder
from bidproof.runtime.postgres.storage import check_database
from bidproof.transport.settings import DeploymentDir
from bidproof_cli.common.options import json_option

_PATIENCE_SECONDS = 4
# By the kind of reason. The other kinds mean that work flows.
_REMEDIES = {
    "stuck": "`bidproof agents` shows who is online, and `bidproof tasks` which tasks wait",
    "limit": "`bidproof submissions` shows which; `bidproof limit` or `resume` lets it go on",
}


@click.command()
@json_option
def doctor(as_json: bool) -> None:
    """Say what is wrong with the market, and what to do. Exits with 1 if anything is."""
    found = [*_loose_secrets(), *asyncio.run(_examine())]
    if as_json:
        for part, ailment in found:
            click.echo(json_line({"part": part, **ailment.model_dump()}))
    else:
        for part, ailment in found:
            click.echo(printable(f"{part}: {ailment.problem}"))
            click.echo(printable(f"  -> {ailment.remedy}"))
        if not found:
            click.echo("Every service answers, and nothing is stuck.")
    sys.exit(bool(found))


def _loose_secrets() -> list[tuple[str, Ailment]]:
    home = DeploymentDir.from_environment().path
    secrets = (
        path
        for folder in ("", "*/", "*/*/")
        for name in ("*.creds", "*.seed", "authority.pem", "nats/server.pem")
        for path in home.glob(f"{folder}{name}")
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
        silent = Ailment(problem="it does not answer", remedy=remedy)
        return [("ledger", silent), *await _of_database()]
    found = [(each.service, ailment) for each in conditions for ailment in each.ailments]
    for reason in progress.waiting:
        if reason.kind in _REMEDIES:
            found.append(("tasks", Ailment(problem=reason.text, remedy=_REMEDIES[reason.kind])))
    if disputed := progress.counts.get("disputed"):
        problem = f"{disputed:,} disputed, which only a person can settle"
        found.append(("tasks", Ailment(problem=problem, remedy="see `bidproof decision list`")))
    return found


async def _of_database() -> list[tuple[str, Ailment]]:
    """What keeps the ledger from its database, if this machine knows the URL."""
    url = os.environ.get("BIDPROOF_DATABASE_URL")
    with suppress(OSError):
        folder = ServiceFolder(DeploymentDir.from_environment().of_service("ledger"))
        url = url or folder.database_url.read_text(errors="replace")
    try:
        if url:
            await check_database(url, ["ledger"])
    except BidproofError as error:
        waits = isinstance(error, Unavailable)
        remedy = "start or promote Postgres" if waits else "mend that, and start the services again"
        return [("database", Ailment(problem=str(error), remedy=remedy))]
    return []
