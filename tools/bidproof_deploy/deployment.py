"""The keys and configuration that a new deployment starts with."""

import re

import nkeys

from bidproof.errors import Conflict, SetupError
from bidproof.market import permissions
from bidproof.protocol.credentials import Credentials, write_secret
from bidproof.protocol.keys import Key
from bidproof.protocol.limits import MAX_MESSAGE_BYTES
from bidproof.protocol.principals import Principal
from bidproof.runtime.config import SERVICES, ServiceFolder
from bidproof.transport.settings import DeploymentDir

NATS_CONF = "nats.conf"
LOOPBACK = "127.0.0.1"
EVERY_ADDRESS = ("0.0.0.0", "::")

# Written first and removed last: while it is there, none of the keys has ever been used.
_UNFINISHED = ".unfinished"
# Files, and not their folders, which are there from the start where volumes are mounted.
_TRACES = (NATS_CONF, "admin.creds", "keys/*", "services/*/*")

_NATS_CONF = """\
# Start nats-server in this folder: paths are relative, so that the folder can move.
listen: "{address}"
max_payload: {max_payload}

operator: "{operator}"
resolver {{ type: full, dir: "nats/accounts" }}
resolver_preload {{
  {system}: "{system_jwt}"
  {account}: "{account_jwt}"
}}
"""


def exists(home: DeploymentDir) -> bool:
    """Whether the folder holds a deployment, or what is left of one that was once whole."""
    if (home.path / _UNFINISHED).exists():
        return False
    return any(any(home.path.glob(trace)) for trace in _TRACES)


def upgrade(home: DeploymentDir) -> None:
    """Bring a folder from an earlier release up to date. 0.1.0 had nats-server run JetStream."""
    path = home.path / NATS_CONF
    if path.exists():
        configuration, removed = re.subn(r"(?m)^jetstream .*\n", "", path.read_text())
        if removed:
            write_secret(path, configuration)


def init(
    home: DeploymentDir, *, host: str = LOOPBACK, port: int = 4222, account: Key | None = None
) -> None:
    """Make a deployment whose nats-server listens on `host` and `port`."""
    if exists(home):
        raise Conflict(
            f"{home.path} already holds a deployment, and new keys would lock everyone out of it. "
            "Choose another folder"
        )
    try:
        home.path.mkdir(0o700, parents=True, exist_ok=True)
        (home.path / _UNFINISHED).touch()
        account = _write_server(home, address(host, port), account)
        _write_users(home, account)
        write_nats_url(home, LOOPBACK if host in EVERY_ADDRESS else host, port)
        (home.path / _UNFINISHED).unlink()
    except OSError as error:
        raise SetupError(f"cannot write to {home.path}: {error.strerror}") from None


def write_nats_url(home: DeploymentDir, host: str, port: int) -> None:
    write_secret(home.nats_url_file, f"nats://{address(host, port)}\n")


def address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _write_server(home: DeploymentDir, listen: str, account: Key | None) -> Key:
    """Write whom nats-server trusts, and return the account that the market lives in."""
    operator = Key.generate(nkeys.PREFIX_BYTE_OPERATOR)
    system = Key.generate(nkeys.PREFIX_BYTE_ACCOUNT)
    account = account or Key.generate(nkeys.PREFIX_BYTE_ACCOUNT)
    system_user = Key.generate()

    keys = home.path / "keys"
    keys.mkdir(0o700, exist_ok=True)
    write_secret(keys / "operator.seed", operator.seed)
    write_secret(keys / "system.seed", system.seed)
    system_user_jwt = permissions.user_jwt(system, system_user.public, "system", {})
    Credentials(system_user_jwt, system_user).write(keys / "system.creds")

    configuration = _NATS_CONF.format(
        address=listen,
        max_payload=MAX_MESSAGE_BYTES,
        operator=permissions.operator_jwt(operator, system.public),
        system=system.public,
        system_jwt=permissions.account_jwt(operator, system.public, "system"),
        account=account.public,
        account_jwt=permissions.account_jwt(operator, account.public, "market"),
    )
    (home.path / NATS_CONF).write_text(configuration)
    return account


def _write_users(home: DeploymentDir, account: Key) -> None:
    for service in SERVICES:
        folder = ServiceFolder(home.of_service(service))
        folder.path.mkdir(0o700, parents=True, exist_ok=True)
        key = Key.generate()
        Credentials(permissions.service_jwt(account, key.public, service), key).write(folder.creds)

    gateway, key = ServiceFolder(home.of_service("gateway")), Key.generate()
    gateway.path.mkdir(0o700, exist_ok=True)
    Credentials(permissions.gateway_jwt(account, key.public), key).write(gateway.creds)

    key = Key.generate()
    admin = Principal(name="admin", role="admin", owner="admin", public_key=key.public)
    Credentials(permissions.principal_jwt(account, admin), key).write(home.admin_creds)

    ledger = ServiceFolder(home.of_service("ledger"))
    write_secret(ledger.account_seed, account.seed)
    write_secret(ledger.operator_seed, (home.path / "keys/operator.seed").read_text())
    write_secret(ledger.system_creds, (home.path / "keys/system.creds").read_text())
    write_secret(ledger.log_seed, Key.generate().seed)
    write_secret(ledger.first_admin, admin.to_json().decode())
