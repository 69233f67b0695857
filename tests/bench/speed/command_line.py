"""A version of bidproof as its users run it: `dev`, `submit` and `run`."""

import asyncio
import csv
import itertools
import os
import statistics
import sys
import time
from contextlib import asynccontextmanager
from pathlib import Path

from bench.speed import workload

from bidproof.transport.settings import DeploymentDir
from bidproof_local.process import Process
from bidproof_testing import databases

AGENT = Path(__file__).with_name("agent.py")
CAPABILITY = "digest"
LONGEST_SECONDS = 1200

_serials = itertools.count()


@asynccontextmanager
async def scratch_database(postgres):
    """An empty database's URL. No earlier run's writes are left for this one to pay for."""
    async with databases.scratch_database(postgres, migrated=False) as url:
        await databases.execute(url, "CHECKPOINT")
        yield url


async def bidproof(python, home, *arguments, **settings):
    """Run a command to its end, and return what it wrote to standard error."""
    process = await asyncio.create_subprocess_exec(
        *(python, "-P", "-m", "bidproof_cli", *arguments),
        env=os.environ | {"BIDPROOF_DIR": str(home), **settings},
        stdout=asyncio.subprocess.DEVNULL,
        stderr=asyncio.subprocess.PIPE,
    )
    async with asyncio.timeout(LONGEST_SECONDS):
        _, said = await process.communicate()
    if process.returncode:
        raise SystemExit(f"`bidproof {arguments[0]}` failed:\n{said.decode()}")
    return said.decode()


async def seconds_for_rows(python, home, numbers, *command):
    """From the start of a command that reads a CSV file to its end, with the results checked."""
    rows, results = (home.with_name(f"{kind}-{next(_serials)}.csv") for kind in ("rows", "results"))
    with rows.open("w", newline="") as file:
        table = csv.DictWriter(file, list(workload.input_of(0)))
        table.writeheader()
        table.writerows(map(workload.input_of, numbers))
    began = time.perf_counter()
    await bidproof(python, home, *command, rows, "--capability", CAPABILITY, "--out", results)
    seconds = time.perf_counter() - began
    with results.open(newline="", encoding="utf-8-sig") as file:
        outputs = {
            int(row["number"]): {"digest": row["digest"]}
            for row in csv.DictReader(file)
            if row["basis"] == "consensus"
        }
    workload.check(outputs, numbers)
    return seconds


async def seconds_to_run_one_row(python, folder, rounds):
    """On a private market whose state exists. Each run has a new row, so none is reused."""
    home, run = folder / f"run-{next(_serials)}", ("run", "--agents", AGENT)
    seconds = [await seconds_for_rows(python, home, [n], *run) for n in range(rounds + 1)]
    return statistics.median(seconds[1:])


class _Dev(Process):
    stop_seconds = 30

    def __init__(self, python, folder, database_url, agents):
        super().__init__("dev", folder.with_suffix(".log"))
        self._argv = [python, "-P", "-u", "-m", "bidproof_cli", "dev", "--agents", agents]
        self._settings = {"BIDPROOF_DIR": str(folder), "BIDPROOF_DATABASE_URL": database_url}

    async def start(self):
        self._spawn(self._argv, env=os.environ | self._settings)
        await self._until_it_says(b"ready at")


class DevMarket:
    """Four services, the gateway, nats-server and three agents, each in a process of its own."""

    def __init__(self, folder, database_url, python=sys.executable, agents=AGENT):
        self.home = DeploymentDir(folder)
        self.database_url = database_url
        self.dev = _Dev(python, folder, database_url, agents)
        self._python = python
        self._numbers = itertools.count()

    @classmethod
    @asynccontextmanager
    async def fresh(cls, folder, postgres, **options):
        """A market that has not been started yet. It keeps its state from start to start."""
        async with scratch_database(postgres) as url:
            yield cls(folder / f"market-{next(_serials)}", url, **options)

    @asynccontextmanager
    async def running(self):
        try:
            await self.dev.start()
            yield
        finally:
            await self.dev.stop()

    def new_numbers(self, count):
        return list(itertools.islice(self._numbers, count))

    async def submit_file(self, count):
        """The seconds that `bidproof submit` takes, from a CSV file to a file of results."""
        numbers = self.new_numbers(count)
        return await seconds_for_rows(self._python, self.home.path, numbers, "submit")
