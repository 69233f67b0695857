"""Where the bus of `dev --listen` takes connections from other machines."""

import errno
import ipaddress
import re
import socket
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from bidproof.errors import Invalid, SetupError
from bidproof.protocol.base import Message
from bidproof.protocol.credentials import write_secret
from bidproof.transport.settings import DeploymentDir
from bidproof_deploy.deployment import LOOPBACK, address
from bidproof_local.ports import free_port, try_port

_LABEL = r"[a-z0-9_][a-z0-9_-]{0,62}"
# The last label is no number, or a resolver would take the whole for an address.
_NAME = re.compile(rf"(?=.{{,253}}$)({_LABEL}\.)*(?!\d+$|0x){_LABEL}", re.ASCII)
_WITH_PORT = re.compile(r"(?:\[(.+)\]|([^:]+))(?::([0-9]{1,5}))?")
_LOOPBACK_OF = {"0.0.0.0": LOOPBACK, "::": "::1"}


class Listening(Message):
    # As it was given: a name or an address.
    host: str
    # The address of this machine that `host` stands for, or one that stands for them all.
    ip: str
    public_names: list[str]
    # None until `with_port` has chosen one.
    port: int | None

    @classmethod
    def from_options(cls, listen: str, public_names: Sequence[str]) -> Self:
        """Refuse what cannot work, before anything is written or started."""
        host, port = _host_and_port(listen)
        names = list(map(_public_name, public_names))
        ip = _own_address(host)
        if ip in _LOOPBACK_OF and not names:
            raise Invalid(
                f"--listen {listen} takes every address of this machine. Add --public-name with "
                "the name or address that others connect to, for the certificate"
            )
        return cls(host=host, ip=ip, public_names=names, port=port)

    @classmethod
    def last(cls, home: DeploymentDir) -> Self | None:
        """That of the last start that had one."""
        with suppress(OSError, Invalid):
            return cls.from_json(file_of(home).read_bytes())
        return None

    def keep(self, home: DeploymentDir) -> None:
        write_secret(file_of(home), self.to_json().decode())

    def with_port(self, home: DeploymentDir, usual_port: int) -> Self:
        """Other machines know the port, so once there is one, only the option changes it."""
        last = self.last(home)
        port = self.port or (last and last.port) or free_port(usual_port, self.ip)
        try:
            try_port(self.ip, port)
        except OSError as error:
            why = "it is in use" if error.errno == errno.EADDRINUSE else error.strerror
            raise SetupError(
                f"cannot listen on {address(self.ip, port)}: {why}. Free that port, or choose "
                "another with --listen HOST:PORT, and give the other machines the new URL"
            ) from None
        return self.model_copy(update={"port": port})

    @property
    def local_host(self) -> str:
        """For this machine's own clients, which so need no name to resolve."""
        return _LOOPBACK_OF.get(self.ip, self.ip)

    @property
    def names(self) -> list[str]:
        """All that the certificate holds. Other machines are told the first."""
        names = [*self.public_names, self.host, self.local_host]
        return [name for name in dict.fromkeys(names) if name not in _LOOPBACK_OF]

    @property
    def public_url(self) -> str:
        return f"tls://{address(self.names[0], self.port or 0)}"

    @property
    def options(self) -> str:
        """What gives the same again."""
        return " --public-name ".join([f"--listen {self.host}", *self.public_names])

    @property
    def is_loopback(self) -> bool:
        return ipaddress.ip_address(self.ip).is_loopback


def file_of(home: DeploymentDir) -> Path:
    return home.path / "nats" / "listen.json"


def _host_and_port(given: str) -> tuple[str, int | None]:
    if host := _as_host(given):
        return host, None
    if (parts := _WITH_PORT.fullmatch(given)) and (host := _as_host(parts[1] or parts[2])):
        port = int(parts[3]) if parts[3] else None
        if port is None or 0 < port < 2**16:
            return host, port
    raise Invalid(
        f"--listen is {given!r}; give a name or an address of this machine, with or without a "
        "port from 1 to 65535, as in box.lan, 192.168.1.20:4222 or [fd00::20]:4222"
    )


def _public_name(given: str) -> str:
    host = _as_host(given)
    if not host or host in _LOOPBACK_OF:
        raise Invalid(
            f"--public-name is {given!r}; give a name or an address that others connect to, "
            "without a port"
        )
    return host


def _as_host(given: str) -> str | None:
    with suppress(ValueError):
        ip = ipaddress.ip_address(given)
        # No URL or certificate holds a zone, as in fe80::1%eth0.
        return None if ip.is_multicast or "%" in given else str(ip)
    name = given.lower().removesuffix(".")
    return name if _NAME.fullmatch(name) else None


def _own_address(host: str) -> str:
    """Of a name's addresses, the first that this machine has: loopback last, and IPv4 first."""
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except OSError as error:
        raise SetupError(
            f"--listen {host}: this machine cannot resolve that name ({error.strerror}). If only "
            f"others can, use --listen ADDRESS --public-name {host}"
        ) from None
    ips = list(dict.fromkeys(ipaddress.ip_address(each[4][0]) for each in found))
    for ip in sorted(ips, key=lambda ip: (ip.is_loopback, ip.version)):
        with suppress(OSError):
            try_port(str(ip), 0)
            return str(ip)
    raise SetupError(
        f"--listen {host}: this machine does not have the address {' or '.join(map(str, ips))}. "
        "`ip address` or `ifconfig` lists those that it has. Behind a router or in a container, "
        f"use --listen ADDRESS --public-name {host}"
    )
