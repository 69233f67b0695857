"""A service or an agent of the local market: a `bidproof` command in a process of its own."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from bidproof.client.client import Client
from bidproof.errors import BidproofError
from bidproof_local.forks.client import ForkServer
from bidproof_local.process import PYTHON, Process, inherited_environment

_ANSWER_SECONDS = 2


class Command(Process):
    # An agent may hold work that takes hours. What it drops is auctioned again at the next start.
    stop_seconds = 3

    def __init__(
        self,
        name: str,
        log: Path,
        arguments: Sequence[str | Path],
        settings: Mapping[str, str],
        forks: ForkServer | None = None,
        folder: Path | None = None,
    ) -> None:
        super().__init__(name, log)
        self._argv = ["bidproof_cli", *arguments]
        self._settings = settings
        self._forks = forks
        self._folder = folder

    async def start(self) -> None:
        if self._forks:
            with self._open_log() as log:
                self._child = await self._forks.fork(
                    self.name, self._argv, self._settings, self._folder, log.fileno()
                )
        else:
            environment = {**inherited_environment(), **self._settings}
            self._spawn([*PYTHON, "-m", *self._argv], env=environment, cwd=self._folder)


class AgentCommand(Command):
    def __init__(
        self,
        name: str,
        log: Path,
        arguments: Sequence[str | Path],
        settings: Mapping[str, str],
        admin: Client,
        forks: ForkServer | None,
    ) -> None:
        super().__init__(name, log, ["agent", *arguments], settings, forks)
        self._admin = admin

    async def is_online(self) -> bool | None:
        with suppress(BidproofError, TimeoutError):
            views = await asyncio.wait_for(self._admin.agents(), _ANSWER_SECONDS)
            return any(view.online and view.principal.name == self.name for view in views)
        return None
