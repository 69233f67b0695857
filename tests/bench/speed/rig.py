"""A market as `bidproof dev` runs one, with a client of the Python API."""

import asyncio
import os
import statistics
import sys
import time
from contextlib import AsyncExitStack, asynccontextmanager

from bench.speed import workload
from bench.speed.command_line import CAPABILITY, LONGEST_SECONDS, DevMarket

from bidproof import Client
from bidproof.runtime.config import Tuning
from bidproof_testing.conditions import until


class Market(DevMarket):
    @asynccontextmanager
    async def running(self):
        async with (
            super().running(),
            AsyncExitStack() as self._processes,
            AsyncExitStack() as self._clients,
        ):
            self.admin = await self._connect(self.home.admin_creds)
            creds = self.home.path / "requester.creds"
            await self.admin.enroll("requester", "requester", creds)
            self.client = await self._connect(creds)
            await self.do(workload.WARM_UP_TASKS)
            yield

    async def disconnect(self):
        await self._clients.aclose()

    async def submit(self, count, capability=CAPABILITY, **terms):
        """The number of each new task, by its id."""
        numbers = self.new_numbers(count)
        submitted = await self.client.submit_many(
            {"capability": capability, "input": workload.input_of(n), **terms} for n in numbers
        )
        return {task.id: number for task, number in zip(submitted, numbers, strict=True)}

    async def collect(self, numbers):
        """The output of each task that two verifiers agreed with, by its number."""
        async with asyncio.timeout(LONGEST_SECONDS):
            return {
                numbers[task.id]: task.output
                async for task in self.client.results(numbers)
                if task.basis == "consensus" and len(task.verifiers) == 2
            }

    async def do(self, count, after_submitting=None, **terms):
        """The seconds from the first submit to the last result in the client's hands."""
        began = time.perf_counter()
        numbers = await self.submit(count, **terms)
        if after_submitting:
            await after_submitting()
        outputs = await self.collect(numbers)
        seconds = time.perf_counter() - began
        workload.check(outputs, numbers.values())
        return seconds

    async def lone_ms(self):
        return 1000 * statistics.median([await self.do(1) for _ in range(workload.LONE_TASKS)])

    async def start_crowd(self, size):
        """More agents, each with an owner of its own. They offer their work, but may not do it."""
        self._crowd = [self.home.path / "crowd" / f"crowd-{n}.creds" for n in range(size)]
        self._crowd[0].parent.mkdir()
        await self.enroll_crowd(at_work=False)
        with (self.home.path / "logs" / "crowd.log").open("wb") as log:
            crowd = await asyncio.create_subprocess_exec(
                *(sys.executable, "-m", "bench.speed.crowd", self._crowd[0].parent),
                env=os.environ | {"BIDPROOF_DIR": str(self.home.path)},
                stderr=log,
            )
        self._processes.push_async_callback(crowd.wait)
        self._processes.callback(crowd.kill)

        async def all_online():
            return all(agent.online for agent in await self.admin.agents())

        await until(all_online, timeout=120)

    async def enroll_crowd(self, *, at_work):
        capabilities = {CAPABILITY if at_work else "something_else": 1}
        for creds in self._crowd:
            name = creds.stem
            await self.admin.enroll(name, "agent", creds, owner=name, capabilities=capabilities)
        await asyncio.sleep(Tuning().heartbeat_seconds)  # an agent learns of it with the next

    async def _connect(self, creds):
        url = self.home.nats_url_file.read_text().strip()
        return await self._clients.enter_async_context(Client.connect(url, creds))
