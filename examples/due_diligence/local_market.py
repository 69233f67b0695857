"""A market that lasts for one demo: four honest agents and a liar, each a process."""

import asyncio
import os
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from diligence.needs import RESEARCH

from bidproof import Client, SetupError

HERE = Path(__file__).parent
HONEST_AGENTS = 4

_START_SECONDS = 120
_POLL_SECONDS = 0.05
_LOG_LINES_QUOTED = 15


@asynccontextmanager
async def local_market() -> AsyncIterator[Client]:
    """Yield a client once every agent is online. Afterwards no process or file is left."""
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="bidproof-demo-")))
        # Commands and clients find their market in the environment, which may name another one.
        for name in ("BIDPROOF_NATS_URL", "BIDPROOF_CREDS", "BIDPROOF_DATABASE_URL"):
            os.environ.pop(name, None)
        os.environ["BIDPROOF_DIR"] = str(folder / "market")

        dev = await stack.enter_async_context(
            _running(folder, "dev", "--agents", HERE / "honest.py", "--copies", str(HONEST_AGENTS))
        )
        await dev.until(dev.says_ready)
        client = await stack.enter_async_context(Client.connect())

        # The liar joins as anyone else's machine would: with credentials, and nothing more.
        creds = folder / "liar.creds"
        await client.enroll(
            "liar", "agent", creds, owner="liar", capabilities=dict.fromkeys(RESEARCH, 1.0)
        )
        liar = await stack.enter_async_context(
            _running(folder, "agent", HERE / "liar.py", "--creds", creds)
        )

        async def all_online() -> bool:
            return sum(agent.online for agent in await client.agents()) == HONEST_AGENTS + 1

        await liar.until(all_online)
        yield client


async def stay_open() -> None:
    """Print a link to the console, and wait for Ctrl-C."""
    print("\nThe market stays open until Ctrl-C. This link signs you in:", flush=True)
    link = await asyncio.create_subprocess_exec(sys.executable, "-m", "bidproof_cli", "console")
    with suppress(asyncio.CancelledError):  # as Ctrl-C arrives here
        if await link.wait() == 0:
            await asyncio.Event().wait()


class _Command:
    """A `bidproof` command that is running, and writes to a log."""

    def __init__(self, process: asyncio.subprocess.Process, log: Path) -> None:
        self._process = process
        self._log = log

    async def says_ready(self) -> bool:
        return any(line.startswith("ready") for line in self._lines())

    async def until(self, condition: Callable[[], Awaitable[bool]]) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_START_SECONDS):
                while self._process.returncode is None:
                    if await condition():
                        return
                    await asyncio.sleep(_POLL_SECONDS)
        said = "\n".join(self._lines()[-_LOG_LINES_QUOTED:])
        raise SetupError(f"`bidproof {self._log.stem}` did not get ready. It said:\n{said}")

    def _lines(self) -> list[str]:
        return self._log.read_text(errors="replace").splitlines()


@asynccontextmanager
async def _running(logs: Path, command: str, *arguments: str | Path) -> AsyncIterator[_Command]:
    log = logs / f"{command}.log"
    with log.open("wb") as output:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "bidproof_cli", command, *arguments),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
    try:
        yield _Command(process, log)
    finally:
        with suppress(ProcessLookupError):
            process.terminate()
        await process.wait()
