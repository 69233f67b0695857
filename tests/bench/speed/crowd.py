"""Many copies of the agent, each with its own connection, on one event loop. Takes their folder."""

import asyncio
import gc
import sys
from pathlib import Path

import uvloop
from bench.speed.agent import agent

from bidproof.common import logs
from bidproof.protocol.credentials import Credentials
from bidproof.transport.bus import Bus
from bidproof.transport.settings import find_nats_url
from bidproof_executor.held.keeper import Keeper
from bidproof_executor.session import Session
from bidproof_executor.user_code.calls import Caller


async def main(folder):
    caller = Caller(asyncio.get_running_loop())
    # One store serves them all, since an answer's key names its agent.
    async with Keeper.open(agent, folder / "crowd.held") as keeper, asyncio.TaskGroup() as group:
        for creds in folder.glob("*.creds"):
            bus = Bus(find_nats_url(), Credentials.read(creds))
            await bus.open(patience=60)
            group.create_task(Session(agent, agent.slots, bus, caller, keeper).run())
        # As `bidproof agent` does once it has loaded.
        gc.freeze()
        gc.set_threshold(50_000)


if __name__ == "__main__":
    logs.configure()
    uvloop.run(main(Path(sys.argv[1])))
