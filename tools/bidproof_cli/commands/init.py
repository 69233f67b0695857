"""`bidproof init`: the keys and configuration of a deployment."""

import re
import shlex
from pathlib import Path

import click

from bidproof.errors import Invalid, SetupError
from bidproof.runtime.config import SERVICES
from bidproof.transport.settings import DeploymentDir
from bidproof_deploy import deployment
from bidproof_deploy.certificates import CertificateAuthority
from bidproof_deploy.database_roles import DATABASE, write_roles
from bidproof_deploy.nodes import ROUTE_PORT, Node, write_nodes

_PORT = click.IntRange(1, 65535)
_HOST = re.compile(r"[\w.-]+|[\da-f]*:[\da-f]*:[\da-f:.]*", re.ASCII | re.IGNORECASE)


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--host", default=deployment.LOOPBACK, show_default=True, help="Where nats-server listens."
)
@click.option("--port", type=_PORT, default=4222, show_default=True)
@click.option(
    "--node",
    "node_addresses",
    metavar="HOST:PORT",
    multiple=True,
    help="A nats-server with TLS, in place of --host and --port. Three or more form a cluster.",
)
@click.option(
    "--route-port",
    type=_PORT,
    default=ROUTE_PORT,
    show_default=True,
    help="Where the nodes of a cluster listen for each other.",
)
@click.option(
    "--public-name",
    "public_names",
    metavar="HOST",
    multiple=True,
    help="Another name or address by which clients reach the nodes. Repeatable.",
)
@click.option(
    "--database",
    metavar="HOST:PORT",
    help="A Postgres with TLS, for which to make a role and a password per service.",
)
@click.option(
    "--keep",
    is_flag=True,
    help="If DIR holds a deployment, keep its identities and passwords, and renew the rest.",
)
def init(
    folder: Path,
    host: str,
    port: int,
    node_addresses: tuple[str, ...],
    route_port: int,
    public_names: tuple[str, ...],
    database: str | None,
    keep: bool,
) -> None:
    """Make the keys and configuration of a deployment in DIR. Never overwrites one."""
    for option, name in [("--host", host), *(("--public-name", name) for name in public_names)]:
        if not _HOST.fullmatch(name):
            raise Invalid(f"{option} is {name!r}; give a name or an address, without a port")
    if public_names and not node_addresses:
        raise Invalid("--public-name goes in the certificates of nodes; give --node too")
    nodes = _nodes(node_addresses, route_port)
    postgres = None if database is None else _host_and_port("--database", database)

    home = DeploymentDir(folder.absolute())
    kept = keep and deployment.exists(home)
    if kept:
        deployment.upgrade(home)
    else:
        deployment.init(home, host=host, port=port)
    servers, roles = [home.path], None
    try:
        if nodes:
            servers = write_nodes(home, nodes, CertificateAuthority.of(home), public_names)
        if postgres:
            roles = write_roles(home, *postgres, CertificateAuthority.of(home))
    except OSError as error:
        raise SetupError(f"cannot use {error.filename or home.path}: {error.strerror}") from None
    click.echo(f"{'Kept the' if kept else 'Made a'} deployment in {_quoted(home.path)}.", nl=False)
    click.echo("\n  ".join([" To start it:\n", *_next_steps(home, servers, roles)]))


def _nodes(addresses: tuple[str, ...], route_port: int) -> list[Node]:
    nodes = [Node(*_host_and_port("--node", each), route_port) for each in addresses]
    if len(nodes) == 2:
        raise Invalid("a cluster of two nodes stops when either does; give --node once, or thrice")
    if len({node.host for node in nodes}) < len(nodes):
        raise Invalid("each --node needs a host of its own, since all use the same --route-port")
    return nodes


def _host_and_port(option: str, given: str) -> tuple[str, int]:
    host, _, port = given.rpartition(":")
    host = host.removeprefix("[").removesuffix("]")
    if not (_HOST.fullmatch(host) and re.fullmatch("[0-9]{1,5}", port) and 0 < int(port) < 2**16):
        raise Invalid(f"{option} is {given!r}; give HOST:PORT")
    if host in deployment.EVERY_ADDRESS:
        raise Invalid(f"{option} is {given!r}; give the name or address that others connect to")
    return host, int(port)


def _next_steps(home: DeploymentDir, servers: list[Path], roles: Path | None) -> list[str]:
    steps = [f"export BIDPROOF_DIR={_quoted(home.path)}"]
    steps += [
        f"(cd {_quoted(server)} && nats-server --config {deployment.NATS_CONF}) &"
        for server in servers
    ]
    serve = f"bidproof serve {' '.join(SERVICES)} gateway"
    if roles is None:
        return [*steps, f"BIDPROOF_DATABASE_URL=postgresql://... {serve}"]
    return [
        *steps,
        f"# Give Postgres the certificate and pg_hba.conf in {_quoted(roles)}. As its superuser:",
        f"createdb {DATABASE}; psql {DATABASE} < {_quoted(roles / 'roles.sql')}",
        serve,
    ]


def _quoted(path: Path) -> str:
    return shlex.quote(str(path))
