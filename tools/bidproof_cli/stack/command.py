"""A service or an agent of the local market: a `bidproof` command in a process of its own."""

import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from bidproof_cli.stack.process import Process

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
