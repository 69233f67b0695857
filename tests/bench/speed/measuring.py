"""The measurements. Each round takes every one in turn, so a machine's drift hits all alike."""

import asyncio
import re
import statistics
import sys
import time
from collections import defaultdict
from contextlib import AsyncExitStack
from itertools import islice

from bench.speed import aging, command_line, costs, reading, slots, workload
from bench.speed.command_line import DevMarket
from bench.speed.rig import Market
from bench.speed.rivals import PEERS

AGENTS = 500
STUCK_TASKS = 1000
_SETTLING_SECONDS = 10
_IDLE_SECONDS = 30
# Room for the waiting tasks that slip into the market beside a round's own.
_SLIPPING_TASKS = 4000
_SERVICE_IMPORT = re.compile(r"\| +(bidproof_(?!cli\b)\w+)")


class Figures(defaultdict):
    """The samples of each figure, by its name: a tuple of words."""

    def __init__(self):
        super().__init__(list)

    def note(self, *name, value):
        self[name].append(value)

    def median(self, *name):
        return statistics.median(self[name]) if name in self else None

    def medians(self, kind):
        return {name[1]: self.median(*name) for name in list(self) if name[0] == kind}


class Bench:
    def __init__(self, folder, postgres, tasks, rounds, release_python):
        self.figures = Figures()
        self.versions = {}
        self._folder = folder
        self._postgres = postgres
        self._tasks = tasks
        self._rounds = rounds
        self._pythons = {"bidproof": sys.executable, "release": release_python}

    async def run(self, parts, peers_python):
        async with AsyncExitStack() as closing:
            if "upkeep" in parts:
                await self._upkeep()
            if "scale" in parts:
                aged, crowded = [
                    await closing.enter_async_context(self._market()) for _ in range(2)
                ]
                await self._age(aged)
                waiting = await self._fill_backlog(crowded)
            for _ in range(self._rounds):
                if "scale" in parts:
                    await self._with_history(aged)
                    await self._with_backlog(crowded)
                if {"peers", "scale"} & parts:
                    await self._empty(then_crowded="scale" in parts)
                if "peers" in parts:
                    await self._through_the_command_line()
                    await self._peers(peers_python)
                if "replicas" in parts:
                    cost = await reading.writer_cost(self._folder, self._postgres, self._tasks)
                    self.figures.note("writer", "quiet", value=cost.quiet_ms)
                    self.figures.note("writer", "beside readers", value=cost.loaded_ms)
            if "slots" in parts:
                busy = await slots.busy_shares(self._folder, self._postgres)
                self.figures.note("busy slots", "once under way", value=busy.steady)
                self.figures.note("busy slots", "in a batch of one minute", value=busy.whole)
            if "scale" in parts:
                await self._memory(crowded, waiting)

    async def _empty(self, then_crowded):
        async with self._market() as market, market.running():
            self.figures.note("lone", "bidproof", value=await market.lone_ms())
            await self._time(market, "Python API")
            if then_crowded:
                await market.submit(STUCK_TASKS, capability="nobody_has_this")
                await market.start_crowd(AGENTS - 3)
                await self._time(market, "connected")
                await market.enroll_crowd(at_work=True)
                await self._time(market, "at work")

    async def _through_the_command_line(self):
        for name, python in self._pythons.items():
            fresh = DevMarket.fresh(self._folder, self._postgres, python=python)
            async with fresh as market, market.running():
                await market.submit_file(workload.WARM_UP_TASKS)
                stored = await costs.stored_bytes(market)
                before = await costs.cpu_seconds(market, self._postgres)
                self._note_rate(name, self._tasks / await market.submit_file(self._tasks))
                used = await costs.cpu_seconds(market, self._postgres) - before
                self._note_costs(f"{name} cpu", used)
                self._note_costs(f"{name} bytes", await costs.stored_bytes(market) - stored)

    async def _peers(self, python):
        for peer in PEERS:
            if not peer.is_available:
                _say(f"{peer.name} is left out: there is no `temporal` program on the PATH")
                continue
            measured = await peer.measure(python, self._postgres, self._tasks)
            self.versions[peer.system] = measured["version"]
            self._note_rate(peer.name, measured["tasks_per_second"])
            self.figures.note("lone", peer.name, value=measured["lone_ms"])

    async def _age(self, market):
        async with market.running():
            await market.do(self._tasks)
        _say(f"{await aging.multiply(market.database_url, 100):,} finished tasks are stored")

    async def _with_history(self, market):
        async with market.running():
            await self._time(market, "history")

    async def _fill_backlog(self, market):
        async with market.running():
            await market.client.submission("batch").limit()
            await market.client.submission("batch").pause()
            count = 10 * self._tasks + self._rounds * _SLIPPING_TASKS
            return await market.submit(count, submission="batch", priority=-1)

    async def _with_backlog(self, market):
        """The timed tasks join the waiting ones in their lane, with a higher priority."""
        async with market.running():
            batch = market.client.submission("batch")
            await self._time(market, "backlog", after_submitting=batch.resume, submission="batch")
            await batch.pause()
            assert (await batch.get()).counts["pending"] >= 10 * self._tasks

    async def _memory(self, market, waiting):
        async with market.running():
            batch = market.client.submission("batch")
            still_pending = (await batch.get()).counts["pending"]
            left = islice(waiting.items(), len(waiting) - still_pending, None)
            await batch.resume()
            for stage, count in (("early", self._tasks), ("late", 9 * self._tasks)):
                numbers = dict(islice(left, count))
                workload.check(await market.collect(numbers), numbers.values())
                for service, size in costs.resident_bytes(market).items():
                    self.figures.note(f"{stage} memory", service, value=size)

    async def _upkeep(self):
        async with self._market() as market, market.running():
            (id,) = await market.submit(1)
            await market.client.wait(id)
            imported = set()
            for command in (["--help"], ["status", f"requester/{id}"]):
                imports = await command_line.bidproof(
                    sys.executable, market.home.path, *command, PYTHONPROFILEIMPORTTIME="1"
                )
                imported.update(_SERVICE_IMPORT.findall(imports))
            self.figures.note("services imported", value=len(imported))
            await market.disconnect()
            await asyncio.sleep(_SETTLING_SECONDS)
            before = await costs.cpu_seconds(market, self._postgres)
            await asyncio.sleep(_IDLE_SECONDS)
            used = await costs.cpu_seconds(market, self._postgres) - before
            self.figures.note("idle", value=(used.total() - used["client"]) / _IDLE_SECONDS)
        for name, python in self._pythons.items():
            seconds = await command_line.seconds_to_run_one_row(python, self._folder, self._rounds)
            self.figures.note("run", name, value=seconds)

    def _market(self):
        return Market.fresh(self._folder, self._postgres)

    async def _time(self, market, name, **options):
        self._note_rate(name, self._tasks / await market.do(self._tasks, **options))

    def _note_costs(self, kind, amounts):
        for part, amount in [*amounts.items(), ("all", amounts.total())]:
            self.figures.note(kind, part, value=amount / self._tasks)

    def _note_rate(self, name, rate):
        self.figures.note("rate", name, value=rate)
        _say(f"{name}: {rate:,.0f} tasks/s")


def _say(line):
    print(time.strftime("%X"), line, file=sys.stderr, flush=True)
