"""Many copies of the agent, each with its own connection, on one event loop. Takes their folder."""

import asyncio
import sys
from pathlib import Path

import uvloop
from bench.speed.agent import agent

from bidproof.common import logs
from bidproof.protocol.credentials import Credentials
from bidproof.transport.bus import Bus
from bidproof.transport.settings import find_nats_url
from bidproof_executor.session import Presence
from bidproof_executor.user_code.calls import Caller


async def main(folder):
    caller = Caller(asyncio.get_running_loop())
    async with asyncio.TaskGroup() as group:
        for creds in folder.glob("*.creds"):
            bus = Bus(find_nats_url(), Credentials.read(creds))
            await bus.open(patience=60)
            group.create_task(Presence(agent, agent.slots, bus, caller).run())


if __name__ == "__main__":
    logs.configure()
    uvloop.run(main(Path(sys.argv[1])))
