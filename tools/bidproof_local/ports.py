"""Ports for the private servers."""

import random
import socket

from bidproof.errors import SetupError
from bidproof_deploy.deployment import LOOPBACK

# Below the range of outgoing connections, one of which could take a restarting server's port.
_PORTS = range(15000, 32000)


def free_port(preferred: int | None = None, ip: str = LOOPBACK) -> int:
    """The preferred port if nothing listens there, or else another."""
    others = random.SystemRandom().sample(_PORTS, 100)
    for port in [preferred, *others] if preferred else others:
        try:
            try_port(ip, port)
        except OSError:
            continue
        return port
    raise SetupError(f"cannot listen on any port of {ip}")


def try_port(ip: str, port: int) -> None:
    """Raise what a server would meet there."""
    with socket.socket(socket.AF_INET6 if ":" in ip else socket.AF_INET) as trial:
        trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        trial.bind((ip, port))
