"""`bidproof serve`: services of a deployment, in this process."""

import asyncio
import os
from collections.abc import Callable, Coroutine, Sequence
from contextlib import nullcontext
from functools import partial
from importlib import import_module
from typing import Any

import click

from bidproof.common import logs
from bidproof.common.quick_imports import quick_imports
from bidproof.errors import BidproofError, SetupError
from bidproof.runtime.config import SERVICES, Config, ServiceFolder, Tuning
from bidproof.runtime.health.metrics import Vitals
from bidproof.runtime.health.server import serving_health, watch_bus
from bidproof.transport.settings import DeploymentDir, find_nats_url
from bidproof_cli.common.foreground import until_signalled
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
    BIDPROOF_HEALTH_ADDRESS, as host:port, serves /healthz, /readyz and /metrics.
    """
    logs.configure()
    replicas = [Vitals(name) for name in dict.fromkeys(names)]
    with quick_imports():  # of the named services alone
        chosen = [
            job
            for each in replicas
            for job in (_gateway if each.service == "gateway" else _service)(each)
        ]
    address = os.environ.get("BIDPROOF_HEALTH_ADDRESS")
    with serving_health(address, replicas) if address else nullcontext():
        until_signalled(_serve_all(chosen))


def _service(vitals: Vitals) -> list[Serving]:
    from bidproof.runtime import replica

    name = vitals.service
    folder = _folder(name)
    database_url = _database_url(folder)
    config = Config(find_nats_url(), database_url, folder, Tuning.from_environment())
    return [
        partial(replica.serve, import_module(f"bidproof_{name}.service").SERVICE, config, vitals)
    ]


def _gateway(vitals: Vitals) -> list[Serving]:
    from bidproof_gateway import server

    creds = _folder("gateway").creds
    url = find_nats_url()
    return [
        partial(server.serve, url, creds, Address.from_environment()),
        partial(watch_bus, vitals, url, creds),
    ]


def _database_url(folder: ServiceFolder) -> str:
    if url := os.environ.get("BIDPROOF_DATABASE_URL"):
        return url
    try:
        return folder.database_url.read_text(errors="replace").strip()
    except OSError as error:
        raise SetupError(
            f"cannot read {folder.database_url}: {error.strerror}. Write the database's URL there, "
            "or set BIDPROOF_DATABASE_URL, as in postgresql://user:password@host/name"
        ) from None


def _folder(service: str) -> ServiceFolder:
    folder = ServiceFolder(DeploymentDir.from_environment().of_service(service))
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
    except ExceptionGroup as failures:  # before Python 3.11.4, `except*` wraps what it raises
        if all(isinstance(failure, BidproofError) for failure in failures.exceptions):
            raise failures.exceptions[0] from None
        raise
