"""How busy a new market keeps the slots of three agents whose handlers wait."""

import time
from pathlib import Path
from typing import NamedTuple

from bench.speed import waiting_agent
from bench.speed.command_line import DevMarket

AGENTS = 3
RUNS_PER_ROW = 3
BATCH_SECONDS = 60


class Busy(NamedTuple):
    """Handler-seconds over slot-seconds."""

    # From the start of `bidproof submit` to its end.
    whole: float
    # In the middle half of that time.
    steady: float


async def busy_shares(folder, postgres):
    slots = AGENTS * waiting_agent.SLOTS
    rows = slots * BATCH_SECONDS // (RUNS_PER_ROW * waiting_agent.WAIT_SECONDS)
    fresh = DevMarket.fresh(folder, postgres, agents=Path(waiting_agent.__file__))
    async with fresh as market, market.running():
        began = time.time()
        await market.submit_file(rows)
        ended = time.time()
    lines = (market.home.path / waiting_agent.RUNS).read_text().splitlines()
    runs = [tuple(map(float, line.split())) for line in lines]

    def share(start, end):
        busy = sum(max(0, min(until, end) - max(since, start)) for since, until in runs)
        return busy / (slots * (end - start))

    quarter = (ended - began) / 4
    return Busy(share(began, ended), share(began + quarter, ended - quarter))
