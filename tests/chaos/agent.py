"""The file that each agent runs. Its clock is off by the seconds in the file CHAOS_CLOCK."""

import asyncio
import os
import time
from pathlib import Path

from chaos.answers import CAPABILITY, PRICES, answer_of, right_answer

from bidproof import Agent

true_time, offset = time.time, Path(os.environ["CHAOS_CLOCK"])
time.time = lambda: true_time() + float(offset.read_text() or 0)

agent = Agent(slots=8)


@agent.handler(CAPABILITY, price=PRICES[os.environ["CHAOS_AGENT"]])
async def digest(job):
    await asyncio.sleep(job.input["seconds"])
    return answer_of(job.agent, right_answer(job.input, [need.output for need in job.needs]))
