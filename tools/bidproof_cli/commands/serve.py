"""`bidproof serve`: services of a deployment, in this process."""

import asyncio
import os
from collections.abc import Callable, Coroutine, Sequence
from functools import partial
from importlib import import_module
from typing import Any

import click

from bidproof import logs
from bidproof.errors import BidproofError, SetupError
from bidproof.runtime.config import SERVICES, Config, ServiceFolder, Tuning
from bidproof.settings import Home, find_nats_url
from bidproof_cli.foreground import until_signalled
from bidproof_gateway.address import Address

Serving = Callable[[], Coroutine[Any, Any, None]]

_NAMES = click.Choice([*SERVICES, "gateway"])


@click.command()
@click.argument("names", metavar="SERVICE...", type=_NAMES, nargs=-1, required=True)
def serve(names: tuple[str, ...]) -> None:
    """Run services (ledger, auctioneer, verifier, decisions, gateway) until SIGTERM or Ctrl-C.

    BIDPROOF_DIR is the folder that `bidproof init` made, and BIDPROOF_DATABASE_URL the database.
    BIDPROOF_NATS_URL replaces the address in the folder. The gateway needs no database, and
    listens on BIDPROOF_GATEWAY_HOST (127.0.0.1) and BIDPROOF_GATEWAY_PORT (8420).
    """
    logs.configure()
    chosen = [_gateway() if name == "gateway" else _service(name) for name in dict.fromkeys(names)]
    until_signalled(_serve_all(chosen))


def _service(name: str) -> Serving:
    from bidproof.runtime import service

    folder = _folder(name)
    if not (database_url := os.environ.get("BIDPROOF_DATABASE_URL")):
        raise SetupError("set BIDPROOF_DATABASE_URL, as in postgresql://user:password@host/name")
    config = Config(find_nats_url(), database_url, folder, Tuning.from_environment())
    return partial(service.serve, import_module(f"bidproof_{name}.service").SERVICE, config)


def _gateway() -> Serving:
    from bidproof_gateway import server

    creds = _folder("gateway").creds
    return partial(server.serve, find_nats_url(), creds, Address.from_environment())


def _folder(service: str) -> ServiceFolder:
    folder = ServiceFolder(Home.from_environment().of_service(service))
    if not folder.path.exists():
        raise SetupError(
            f"there is no {folder.path}. Set BIDPROOF_DIR to a folder that `bidproof init` made"
        )
    return folder


async def _serve_all(services: Sequence[Serving]) -> None:
    try:
        async with asyncio.TaskGroup() as group:
            for serving in services:
                group.create_task(serving())
    except* BidproofError as failures:
        raise failures.exceptions[0] from None
