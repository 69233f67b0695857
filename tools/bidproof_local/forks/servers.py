"""The two fork servers of a local market.

This module imports little, so that a command can start them before it does its own imports.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from bidproof_local.forks.client import ForkServer

# No more than `bidproof agent` imports, since a build notes the packages that a handler imports.
AGENT_MODULES = ("bidproof_cli.main", "bidproof_cli.commands.agent")
_SERVICE_MODULES = (
    "bidproof_local.forks.quick_exit",
    "bidproof_cli.commands.serve",
    "bidproof.runtime.replica",
    # It takes the longest to start, and imports most of what the other three need.
    "bidproof_ledger.service",
)


@dataclass(frozen=True)
class ForkServers:
    """Both are None off Linux, where a fork may crash."""

    agents: ForkServer | None = None
    services: ForkServer | None = None


@contextmanager
def fork_servers(*, for_services: bool = True) -> Iterator[ForkServers]:
    """They do their imports while the block goes on, and end with it."""
    if sys.platform != "linux":
        yield ForkServers()
        return
    agents = ForkServer("agents", AGENT_MODULES)
    services = ForkServer("services", _SERVICE_MODULES, parent=agents)
    try:
        (services if for_services else agents).launch()
        yield ForkServers(agents, services)
    finally:
        services.close()
        agents.close()
