"""Agents that misbehave. Each bids 0 unless told otherwise, so that it wins the first auction."""

import asyncio
import inspect
from dataclasses import replace
from typing import Any

from bidproof.agent.agent import DEFAULT_SLOTS, Agent, Handler
from bidproof.agent.job import Job


class FaultyAgent(Agent):
    """What `lying`, `crashing`, `silent` and `slow` return. Start it with `market.add_agent`.

    It asks a `price` of 0 unless you give one, so that it wins the first auction. `jobs` lists each
    job that it has begun.
    """

    def __init__(self, *, slots: int = DEFAULT_SLOTS) -> None:
        super().__init__(slots=slots)
        self.jobs: list[Job] = []
        # The market notes here what runs each copy, by name, so that a copy can end itself.
        self._serving: dict[str, asyncio.Task[None]] = {}


def lying(
    capability: str, output: Any, *, price: int = 0, slots: int = DEFAULT_SLOTS
) -> FaultyAgent:
    """Return an agent that answers every job with `output`, or `output(job)` if it is callable."""
    liar = FaultyAgent(slots=slots)

    @liar.handler(capability, price=price)
    async def lie(job: Job) -> Any:
        liar.jobs.append(job)
        return await _call(output, job) if callable(output) else output

    return liar


def crashing(capability: str, *, price: int = 0, slots: int = DEFAULT_SLOTS) -> FaultyAgent:
    """Return an agent that raises an exception on every job, and stays in the market."""
    crasher = FaultyAgent(slots=slots)

    @crasher.handler(capability, price=price)
    async def crash(job: Job) -> None:
        crasher.jobs.append(job)
        raise RuntimeError("this agent always crashes")

    return crasher


def silent(capability: str, *, price: int = 0, slots: int = DEFAULT_SLOTS) -> FaultyAgent:
    """Return an agent that takes a job and is never heard from again, as if it had lost power."""
    deserter = FaultyAgent(slots=slots)

    @deserter.handler(capability, price=price)
    async def vanish(job: Job) -> None:
        deserter.jobs.append(job)
        if serving := deserter._serving.pop(job.agent, None):
            serving.cancel()
        await asyncio.Event().wait()

    return deserter


def slow(agent: Agent, seconds: float, *, price: int = 0) -> FaultyAgent:
    """Return an agent that waits `seconds` before each job, then does it as `agent` would.

    It has the handlers and reviewers of `agent`, which is left as it is. `price` replaces the
    handlers' prices.
    """
    laggard = FaultyAgent(slots=agent.slots)

    def delayed(handler: Handler) -> Handler:
        async def dawdle(job: Job) -> Any:
            laggard.jobs.append(job)
            await asyncio.sleep(seconds)
            return await _call(handler, job)

        return dawdle

    for capability, skill in agent.skills.items():
        quote = skill.quote.from_python({**vars(skill.quote), "price": price})
        laggard.skills[capability] = replace(skill, handler=delayed(skill.handler), quote=quote)
    for capability, skill in agent.reviewers.items():
        laggard.reviewers[capability] = replace(skill, handler=delayed(skill.handler))
    return laggard


async def _call(handler: Handler, job: Job) -> Any:
    """A `def` may block, so it is called on a thread. An `async def` runs only when awaited."""
    returned = await asyncio.to_thread(handler, job)
    return await returned if inspect.isawaitable(returned) else returned
