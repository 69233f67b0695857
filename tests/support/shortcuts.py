"""Agents and shortcuts that many tests share."""

import asyncio
import json
import threading
from contextlib import asynccontextmanager, suppress
from functools import partial

from bidproof import Agent, Unavailable
from bidproof.protocol import subjects
from bidproof.protocol.credentials import Credentials
from bidproof.protocol.replies import Done
from bidproof.protocol.work import Award, Offer, Quote, Verification, Welcome
from bidproof.transport.bus import Bus
from bidproof_executor.rules import answer_body, work_of
from bidproof_testing.databases import connected, execute
from bidproof_testing.market import until

UNCHECKED = {"method": "none"}


def agent_of(handler, *, capability="work", slots=4, **terms):
    agent = Agent(slots=slots)
    agent.handler(capability, **terms)(handler)
    return agent


def echo(runs=None, **terms):
    """Returns its input, and notes each job in `runs`."""

    def handler(job):
        if runs is not None:
            runs.append(job)
        return job.input

    return agent_of(handler, **terms)


def saying(output, runs=None, **terms):
    def handler(job):
        if runs is not None:
            runs.append(job)
        return output

    return agent_of(handler, **terms)


class Gate:
    """An agent's handler that holds each job until the test opens the gate."""

    def __init__(self):
        self.started = []
        self.stopped = []
        self._open = threading.Event()

    async def __call__(self, job):
        self.started.append(job)
        try:
            await until(self._open.is_set, timeout=120)
        except asyncio.CancelledError:
            self.stopped.append(job)
            raise
        return job.input

    def open(self):
        self._open.set()

    async def holds(self, count=1):
        await until(lambda: len(self.started) >= count)


async def run(market, input=None, capability="work", **terms):
    task = await market.client.submit(capability, input, **terms)
    return await market.client.wait(task.id, timeout=60)


async def run_all(client, tasks):
    submitted = await client.submit_many(tasks)
    async with asyncio.timeout(120):
        return [task async for task in client.results(task.id for task in submitted)]


async def event_types(market, id):
    return [event.type for event in await market.client.history(id)]


async def events_of(market, id, type):
    return [event for event in await market.client.history(id) if event.type == type]


async def waiting_reason(market, id, containing):
    async def reason():
        waiting = (await market.client.get(id)).waiting or ""
        return containing in waiting and waiting

    return await until(reason)


async def elapse(seconds):
    """Let time pass, where the passing of time is the very thing under test."""
    await asyncio.sleep(seconds)


async def sql(market, statement, *arguments):
    async with connected(market.database_url) as connection:
        return await connection.fetch(statement, *arguments)


class RawAgent:
    """An agent that speaks the protocol by hand, and so can do what no executor would."""

    def __init__(self, bus):
        self.bus = bus
        self.name = bus.name
        self.process = "raw"
        self.heard = []
        self.holding = {"awards": {}, "verifications": {}}
        self._heartbeat = None

    async def say(self, verb, body, reply=Done, signed=False, patience=10):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        return await self.bus.request(verb, body, reply, patience=patience, signed=signed)

    async def offer(self, slots=4, patience=10, **quote):
        terms = Quote(**{"slots": slots, "price": 1, **quote})
        offer = Offer(
            process=self.process, slots=slots, capabilities={"work": terms}, **self.holding
        )
        return await self.say("offer", offer.to_json(), Welcome, patience=patience)

    async def keep_offering(self, **terms):
        async def beat():
            for _ in range(1000):
                await asyncio.sleep(welcome.heartbeat_seconds / 2)
                with suppress(Unavailable):
                    await self.offer(**terms, patience=0)

        welcome = await self.offer(**terms)
        self._heartbeat = asyncio.create_task(beat())

    def go_silent(self):
        if self._heartbeat:
            self._heartbeat.cancel()

    def told(self, kind):
        return [json.loads(m.data) for m in self.heard if m.subject.endswith(f".{kind}")]

    async def take(self, kind="award"):
        """Wait for work that it does not hold yet, and hold it."""
        model, held = (Award if kind == "award" else Verification), self.holding[f"{kind}s"]

        def new():
            return [a for told in self.told(kind) if work_of(a := model(**told)) not in held]

        award = (await until(new))[0]
        held[work_of(award)] = "running"
        return award

    async def answer(self, award, output, **changes):
        body = json.loads(answer_body(award, work_of(award), output)) | changes
        return await self.say(body["kind"], body, signed=True)


@asynccontextmanager
async def raw_agent(market, name="raw", **registration):
    creds = await market.enroll(name, **{"capabilities": {"work": 1.0}, **registration})
    agent = RawAgent(Bus(market.nats.url, Credentials.read(creds)))
    await agent.bus.open(patience=10)

    async def hear(message):
        agent.heard.append(message)

    await agent.bus.subscribe(subjects.told_to(name, "*"), hear)
    try:
        yield agent
    finally:
        agent.go_silent()
        await agent.bus.close()


async def back_up(market, tables):
    """Copy tables of the ledger, and return what puts them back."""

    async def for_each_table(statements):
        await execute(market.database_url, ";".join(map(statements.format, tables)))

    await for_each_table("CREATE TABLE public.{0} AS TABLE bidproof_ledger.{0}")
    return partial(
        for_each_table,
        "DELETE FROM bidproof_ledger.{0}; INSERT INTO bidproof_ledger.{0} TABLE public.{0}",
    )
