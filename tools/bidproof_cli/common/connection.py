"""How a command asks a running market."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

import uvloop

from bidproof.client.client import Client
from bidproof.common import logs

T = TypeVar("T")

# A person at a prompt would rather hear that the market is down than wait for it.
_PATIENCE_SECONDS = 10


def with_client(
    action: Callable[[Client], Awaitable[T]], *, patience: float = _PATIENCE_SECONDS
) -> T:
    """Connect to the market that the environment names, and do one thing there."""

    async def connected() -> T:
        async with Client.connect(patience=patience) as client:
            return await action(client)

    logs.configure("error")
    return uvloop.run(connected())
