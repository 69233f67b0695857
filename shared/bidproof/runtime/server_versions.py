"""The versions of Postgres and nats-server that a market may run on."""

import re
from functools import lru_cache
from typing import TYPE_CHECKING

from bidproof.errors import SetupError

if TYPE_CHECKING:  # the setup script imports this module
    from bidproof.transport.bus import Bus

OLDEST_POSTGRES = 15
OLDEST_NATS = "2.9.10"
# In these series, before this patch, a tracing header makes the server publish on any subject.
_MENDED_IN = {(2, 11): 15, (2, 12): 6}


def check_nats(bus: "Bus") -> None:
    """Refuse the server that the bus is on now, which after a reconnect may be another."""
    if bus.nats.is_connected and (flaw := flaw_of_nats(str(bus.nats.connected_server_version))):
        url = bus.nats.connected_url
        raise SetupError(f"the nats-server at {url.netloc if url else bus.url} {flaw}")


@lru_cache
def flaw_of_nats(said: str) -> str | None:
    """Why a nats-server that says this of its version cannot be used, if it cannot."""
    if not (version := re.search(r"(\d+)\.(\d+)\.(\d+)(-[\w.]+)?", said)):
        return "does not tell its version"
    major, minor, patch = map(int, version.groups()[:3])
    if (major, minor, patch) < tuple(map(int, OLDEST_NATS.split("."))):
        return f"is version {version[0]}, and bidproof needs {OLDEST_NATS} or later"
    mended_in, is_preview = _MENDED_IN.get((major, minor)), version[4]
    if mended_in and (patch < mended_in or (patch == mended_in and is_preview)):
        return (
            f"is version {version[0]}, in which a client can publish beyond its rights "
            f"(CVE-2026-33249). Upgrade it to {major}.{minor}.{mended_in} or later"
        )
    return None
