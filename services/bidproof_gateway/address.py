"""Where the gateway listens, and how other commands find it."""

import os
import socket
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from bidproof.errors import SetupError
from bidproof.transport.settings import DeploymentDir

LOOPBACK = "127.0.0.1"
DEFAULT_PORT = 8420


@dataclass(frozen=True)
class Address:
    host: str = LOOPBACK
    port: int = DEFAULT_PORT

    @classmethod
    def from_environment(cls, default_port: int = DEFAULT_PORT) -> Self:
        port = os.environ.get("BIDPROOF_GATEWAY_PORT") or str(default_port)
        if not (port.isdecimal() and len(port) <= 5 and 0 < int(port) < 2**16):
            raise SetupError(f"BIDPROOF_GATEWAY_PORT is {port!r}; use a number from 1 to 65535")
        return cls(os.environ.get("BIDPROOF_GATEWAY_HOST") or LOOPBACK, int(port))

    @property
    def local_host(self) -> str:
        """The host by which this machine reaches it."""
        return {"0.0.0.0": LOOPBACK, "::": "::1"}.get(self.host, self.host)

    @property
    def url(self) -> str:
        host = self.local_host
        return f"http://[{host}]:{self.port}" if ":" in host else f"http://{host}:{self.port}"

    def listen(self) -> socket.socket:
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        try:
            listener = socket.create_server((self.host, self.port), family=family)
        except OSError as error:
            raise SetupError(
                f"the gateway cannot listen on {self.host}, port {self.port}: {error.strerror}. "
                "Set BIDPROOF_GATEWAY_HOST or BIDPROOF_GATEWAY_PORT"
            ) from None
        # Inherited by each connection. Without it, every answer waits for a delayed ACK.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener


def url_file(home: DeploymentDir) -> Path:
    """Where `dev` notes the URL of its gateway."""
    return home.path / "gateway.url"


def find_url() -> str:
    """BIDPROOF_GATEWAY_URL, or else the gateway of `dev`, or else where `serve` would listen."""
    if url := os.environ.get("BIDPROOF_GATEWAY_URL"):
        return url.rstrip("/")
    noted = url_file(DeploymentDir.from_environment())
    return noted.read_text().strip() if noted.exists() else Address.from_environment().url


async def running_console() -> str:
    """The `Console` of a market whose gateway runs already."""
    return find_url()
