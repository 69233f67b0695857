"""`bidproof serve`: services of a deployment, in this process."""

import asyncio
import os
from collections.abc import Mapping
from importlib import import_module

import click

from bidproof import logs
from bidproof.errors import BidproofError, SetupError
from bidproof.runtime.config import SERVICES, Config, ServiceFolder, Tuning
from bidproof.settings import Home, find_nats_url
from bidproof_cli.foreground import until_signalled


@click.command()
@click.argument("names", metavar="SERVICE...", type=click.Choice(SERVICES), nargs=-1, required=True)
def serve(names: tuple[str, ...]) -> None:
    """Run services (ledger, auctioneer, verifier) until SIGTERM or Ctrl-C.

    BIDPROOF_DIR is the folder that `bidproof init` made, and BIDPROOF_DATABASE_URL the database.
    BIDPROOF_NATS_URL replaces the address in the folder.
    """
    logs.configure()
    until_signalled(_serve_all({name: _config(name) for name in names}))


def _config(service: str) -> Config:
    folder = ServiceFolder(Home.from_environment().of_service(service))
    if not folder.path.exists():
        raise SetupError(
            f"there is no {folder.path}. Set BIDPROOF_DIR to a folder that `bidproof init` made"
        )
    if not (database_url := os.environ.get("BIDPROOF_DATABASE_URL")):
        raise SetupError("set BIDPROOF_DATABASE_URL, as in postgresql://user:password@host/name")
    return Config(find_nats_url(), database_url, folder, Tuning.from_environment())


async def _serve_all(configs: Mapping[str, Config]) -> None:
    from bidproof.runtime import service

    try:
        async with asyncio.TaskGroup() as group:
            for name, config in configs.items():
                definition = import_module(f"bidproof_{name}.service").SERVICE
                group.create_task(service.serve(definition, config))
    except* BidproofError as failures:
        raise failures.exceptions[0] from None
