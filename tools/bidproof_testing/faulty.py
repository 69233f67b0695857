"""Agents that misbehave. Each bids 0 unless told otherwise, so that it wins the first auction."""

import asyncio
import inspect
from dataclasses import replace
from typing import Any

from bidproof.agent.agent import DEFAULT_SLOTS, Agent, Handler
from bidproof.agent.job import Job


class FaultyAgent(Agent):
    """An agent that keeps, in `jobs`, each job that it has begun."""

    def __init__(self, *, slots: int = DEFAULT_SLOTS) -> None:
        super().__init__(slots=slots)
        self.jobs: list[Job] = []
        # The market notes here what runs each copy, by name, so that a copy can end itself.
        self._serving: dict[str, asyncio.Task[None]] = {}


def lying(
    capability: str, output: Any, *, price: int = 0, slots: int = DEFAULT_SLOTS
) -> FaultyAgent:
    """Answers every job with `output` or, if that is a function, with `output(job)`."""
    liar = FaultyAgent(slots=slots)

    @liar.handler(capability, price=price)
    async def lie(job: Job) -> Any:
        liar.jobs.append(job)
        return await _call(output, job) if callable(output) else output

    return liar


def crashing(capability: str, *, price: int = 0, slots: int = DEFAULT_SLOTS) -> FaultyAgent:
    """Raises an exception on every job, and stays in the market."""
    crasher = FaultyAgent(slots=slots)

    @crasher.handler(capability, price=price)
    async def crash(job: Job) -> None:
        crasher.jobs.append(job)
        raise RuntimeError("this agent always crashes")

    return crasher


def silent(capability: str, *, price: int = 0, slots: int = DEFAULT_SLOTS) -> FaultyAgent:
    """Takes a job and is never heard from again, like a machine that has lost power."""
    deserter = FaultyAgent(slots=slots)

    @deserter.handler(capability, price=price)
    async def vanish(job: Job) -> None:
        deserter.jobs.append(job)
        if serving := deserter._serving.pop(job.agent, None):
            serving.cancel()
        await asyncio.Event().wait()

    return deserter


def slow(agent: Agent, seconds: float, *, price: int = 0) -> FaultyAgent:
    """Has the handlers and reviewers of `agent`, and waits `seconds` before each job."""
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
