"""A service or an agent of the local market: a `bidproof` command in a process of its own."""

import asyncio
import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from bidproof.client.client import Client
from bidproof.errors import BidproofError
from bidproof_local.process import Process

_ANSWER_SECONDS = 2
# Inherited, these would point a child at another market or hand it another's secrets or port.
_NOT_INHERITED = (
    "BIDPROOF_NATS_URL",
    "BIDPROOF_CREDS",
    "BIDPROOF_DATABASE_URL",
    "BIDPROOF_HEALTH_ADDRESS",
)


class Command(Process):
    # An agent may hold work that takes hours. What it drops is auctioned again at the next start.
    stop_seconds = 3

    def __init__(
        self, name: str, log: Path, arguments: Sequence[str | Path], settings: Mapping[str, str]
    ) -> None:
        super().__init__(name, log)
        self._arguments = arguments
        inherited = {key: value for key, value in os.environ.items() if key not in _NOT_INHERITED}
        self._environment = {**inherited, **settings}

    async def start(self) -> None:
        # -P: no file in the user's folder may stand in for a module. -u: prints reach the log.
        python = [sys.executable, "-P", "-u"]
        self._spawn([*python, "-m", "bidproof_cli", *self._arguments], env=self._environment)


class AgentCommand(Command):
    def __init__(
        self,
        name: str,
        log: Path,
        arguments: Sequence[str | Path],
        settings: Mapping[str, str],
        admin: Client,
    ) -> None:
        super().__init__(name, log, ["agent", *arguments], settings)
        self._admin = admin

    async def is_online(self) -> bool | None:
        with suppress(BidproofError, TimeoutError):
            views = await asyncio.wait_for(self._admin.agents(), _ANSWER_SECONDS)
            return any(view.online and view.principal.name == self.name for view in views)
        return None
