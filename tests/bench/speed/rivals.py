"""The peers, each run by its driver in an environment of their own."""

import asyncio
import json
import shutil
from typing import NamedTuple

from bench.speed.command_line import scratch_database


class Peer(NamedTuple):
    system: str
    mode: str
    # The slowest get fewer tasks, or they would take most of an hour.
    share_of_tasks: float = 1

    @property
    def name(self):
        return f"{self.system} {self.mode}"

    @property
    def is_available(self):
        return self.system != "Temporal" or shutil.which("temporal") is not None

    async def measure(self, python, postgres, tasks):
        """Its `version`, `tasks_per_second` and `lone_ms`."""
        count = max(1, round(tasks * self.share_of_tasks))
        async with scratch_database(postgres) as url:
            driver = await asyncio.create_subprocess_exec(
                *(python, "-m", f"bench.speed.peers.on_{self.system.lower()}"),
                *("--postgres", url, "--mode", self.mode, "--tasks", str(count)),
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.PIPE,
            )
            said, complaints = await driver.communicate()
        if driver.returncode:
            raise SystemExit(f"{self.name} failed:\n{complaints.decode()}")
        return json.loads(said.splitlines()[-1])


PEERS = [
    Peer("PgQueuer", "grouped"),
    Peer("PgQueuer", "plain"),
    Peer("DBOS", "steps"),
    Peer("DBOS", "queue", 0.2),
    Peer("Temporal", "activities", 0.015),
]
