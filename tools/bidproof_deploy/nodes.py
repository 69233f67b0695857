"""The folders of a deployment's nats-servers: one node, or a cluster. Each can move by itself."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bidproof.protocol.credentials import write_secret
from bidproof.transport.settings import DeploymentDir
from bidproof_deploy.certificates import SERVER_PEM, CertificateAuthority
from bidproof_deploy.deployment import NATS_CONF, address

ROUTE_PORT = 6222

_NODE = """\
# Start nats-server in this folder. What follows the include replaces its settings.
include "market.conf"
server_name: "node-{number}"
listen: "{address}"
"""

_TLS = f'tls {{ cert_file: "{SERVER_PEM}", key_file: "{SERVER_PEM}", ca_file: "ca.pem" }}\n'

_CLUSTER = """\
cluster {{
  name: "bidproof"
  listen: "{address}"
  advertise: "{address}"
  # Clients may know the nodes by other names than the nodes know each other.
  no_advertise: true
  authorization {{ user: "route", password: "{password}" }}
  routes: [{routes}]
  {tls}
}}
"""


@dataclass(frozen=True)
class Node:
    """Where a server listens: for clients on `port`, and for other nodes on `route_port`."""

    host: str
    port: int
    route_port: int = ROUTE_PORT


def write_nodes(
    home: DeploymentDir,
    nodes: Sequence[Node],
    ca: CertificateAuthority | None = None,
    public_names: Sequence[str] = (),
) -> list[Path]:
    """Return each node's folder, in which to run `nats-server --config nats.conf`.

    With a `ca`, the nodes speak only TLS, and are certified for `public_names` too.
    """
    folders = []
    for number, node in enumerate(nodes, 1):
        folder = home.path / "nodes" / str(number)
        folder.mkdir(0o700, parents=True, exist_ok=True)
        write_secret(folder / "market.conf", (home.path / NATS_CONF).read_text())
        configuration = _NODE.format(number=number, address=address(node.host, node.port))
        if ca:
            ca.issue(folder, [node.host, *public_names])
            ca.publish(folder / "ca.pem")
            configuration += _TLS
        if len(nodes) > 1:
            configuration += _cluster(node, nodes, _route_password(home), tls=ca is not None)
        write_secret(folder / NATS_CONF, configuration)
        folders.append(folder)
    scheme = "tls" if ca else "nats"
    urls = ",".join(f"{scheme}://{address(node.host, node.port)}" for node in nodes)
    write_secret(home.nats_url_file, f"{urls}\n")
    return folders


def _cluster(node: Node, nodes: Sequence[Node], password: str, *, tls: bool) -> str:
    others = [address(other.host, other.route_port) for other in nodes if other != node]
    return _CLUSTER.format(
        address=address(node.host, node.route_port),
        password=password,
        routes=", ".join(f'"nats://route:{password}@{other}"' for other in others),
        tls=_TLS.strip() if tls else "",
    )


def _route_password(home: DeploymentDir) -> str:
    path = home.path / "keys" / "route.password"
    if not path.exists():
        write_secret(path, secrets.token_hex(24))
    return path.read_text()
