"""Asking the parts of a market whether they are there, as a client would."""

import asyncio
from contextlib import suppress
from pathlib import Path

from bidproof.client.client import Client
from bidproof.errors import BidproofError, Unavailable
from bidproof.protocol import subjects
from bidproof.protocol.base import Message
from bidproof.protocol.credentials import Credentials
from bidproof.runtime.config import SERVICES
from bidproof.runtime.postgres.url import unusable
from bidproof.transport.bus import Bus

_POLL_SECONDS = 0.01
_ANSWER_SECONDS = 5

# A verb that only this service hears. Sent empty, it is refused, and a refusal is an answer.
_KNOCKS = {"ledger": "get", "auctioneer": "result", "verifier": "verdict", "decisions": "decision"}


async def answers(service: str, nats_url: str, creds: Path) -> None:
    """Return once the service answers."""
    bus = Bus(nats_url, Credentials.read(creds))
    await bus.open(patience=None)
    knock = subjects.said_by(bus.name, _KNOCKS[service])
    try:
        while not await _answered(bus, knock):
            await asyncio.sleep(_POLL_SECONDS)
    finally:
        await bus.close()


async def online(agent: str, admin: Client) -> None:
    """Return once the market has heard the agent's offer."""
    while True:
        with suppress(Unavailable):
            if any(view.online and view.principal.name == agent for view in await admin.agents()):
                return
        await asyncio.sleep(_POLL_SECONDS)


async def listens(host: str, port: int) -> None:
    """Return once the port takes a connection."""
    while True:
        with suppress(OSError):
            _, writer = await asyncio.open_connection(host, port)
            writer.close()
            return
        await asyncio.sleep(_POLL_SECONDS)


async def check_database(url: str) -> None:
    """Services wait out an outage, so a wrong address would look like a hang."""
    from bidproof.runtime.postgres import (
        storage,  # only a database that is not our own needs checking
    )

    try:
        await storage.check_database(url, SERVICES)
    except Unavailable as outage:
        raise unusable(outage) from None


async def _answered(bus: Bus, subject: str) -> bool:
    try:
        await bus.ask(subject, b"{}", Message, _ANSWER_SECONDS)
    except BidproofError as error:
        return not isinstance(error, Unavailable)
    return True
