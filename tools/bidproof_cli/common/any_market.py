"""For commands that follow a `run`, whose market has stopped since."""

import os
import signal
import sys
from collections.abc import Callable, Coroutine, Sequence
from pathlib import Path
from typing import Any, TypeVar

from bidproof.client.client import Client
from bidproof.client.login import Console
from bidproof.common import logs
from bidproof.errors import Invalid
from bidproof.transport.settings import DeploymentDir
from bidproof_cli.common.connection import with_client
from bidproof_cli.common.foreground import command_forks, quoting_logs, until_signalled
from bidproof_cli.output.terminal import say
from bidproof_gateway.address import running_console
from bidproof_local.agents.targets import line_up
from bidproof_local.market import LocalMarket, is_stopped

T = TypeVar("T")


# Long enough to outlast a restart of the ledger.
_PATIENCE_SECONDS = 60


def with_any_market(
    action: Callable[[Client, Console], Coroutine[Any, Any, T]],
    targets: Sequence[Path] = (),
    copies: int = 1,
) -> T:
    """Use the market that is running. Or start the folder's own, with the agents of `targets`."""
    home = DeploymentDir.from_environment()
    if os.environ.get("BIDPROOF_NATS_URL") or not is_stopped(home):
        if targets:
            raise Invalid("--agents is only for a folder whose own market has stopped")
        return with_client(lambda c: action(c, running_console), patience=_PATIENCE_SECONDS)

    async def do() -> T:
        async with LocalMarket.running(home, agents, say, forks) as market:
            return await market.while_healthy(action(market.admin, market.start_gateway))

    logs.configure("error")
    with quoting_logs():
        forks = command_forks()
        agents = line_up(targets, copies, forks.agents).agents if targets else []
        outcome = until_signalled(do())
    if isinstance(outcome, signal.Signals):
        sys.exit(128 + outcome)
    return outcome
