"""Runs batches through the engine in the test's own process, and counts handlers' calls."""

import json
from collections import Counter
from dataclasses import dataclass

from bidproof import Agent
from bidproof.batch.engine import Engine
from bidproof.batch.read import read_batch
from bidproof.batch.reporter import Reporter


class Transcript(Reporter):
    def __init__(self):
        self.lines = []

    def say(self, *lines):
        self.lines += lines


@dataclass
class Ran:
    rows: list
    said: str
    calls: dict
    submission: object

    def column(self, name):
        return [row[name] for row in self.rows]


class Batches:
    def __init__(self, market, folder):
        self.market = market
        self.file = folder / "rows.json"
        self.calls = []
        self._running = {}

    async def hire(self, *names, prompt="{}", wrong=()):
        """Start these agents, or restart them edited. They differ on the inputs in `wrong`."""
        calls = self.calls

        def handler(job):
            calls.append((job.agent, job.input))
            said = job.agent if job.input in wrong else prompt.format(job.input)
            return "+".join([*(need.output for need in job.needs), said])

        for name in names:
            if name in self._running:
                await self._running[name].stop()
            agent = Agent()
            agent.handler("work")(handler)
            self._running[name] = await self.market.add_agent(agent, name)

    def read(self, rows=None, **options):
        if rows is not None:
            self.file.write_text(json.dumps(rows))
        return read_batch(str(self.file), {"capability": "work"} | options, Reporter())

    async def run(self, rows=None, client=None, **options):
        self.calls.clear()
        transcript, results = Transcript(), []
        with self.read(rows, **options) as batch:
            engine = Engine(client or self.market.client, batch, transcript)
            await engine.prepare()
            ending = await engine.finish(["ask someone"], also=results.append)
        calls = dict(Counter(agent for agent, _ in self.calls))
        return Ran(results, "\n".join([*transcript.lines, *ending.lines]), calls, ending.submission)

    async def send(self, rows, **options):
        """As a run that is killed once its tasks are in."""
        with self.read(rows, **options) as batch:
            engine = Engine(self.market.client, batch, Reporter())
            await engine.prepare()
            await engine.send(waits=True)
            return list(batch.spool.ids())
