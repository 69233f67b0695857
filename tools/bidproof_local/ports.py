"""Loopback ports for the private servers."""

import random
import socket

from bidproof.errors import SetupError
from bidproof_deploy.deployment import LOOPBACK

# Below the range of outgoing connections, one of which could take a restarting server's port.
_PORTS = range(15000, 32000)


def free_port(preferred: int | None = None) -> int:
    """The preferred port if nothing listens there, or else another."""
    others = random.SystemRandom().sample(_PORTS, 100)
    for port in [preferred, *others] if preferred else others:
        try:
            socket.create_server((LOOPBACK, port)).close()
        except OSError:
            continue
        return port
    raise SetupError(f"cannot listen on any port of {LOOPBACK}")
