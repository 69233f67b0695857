"""Runs the gateway: one connection to the bus, and one listening socket."""

import asyncio
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from pathlib import Path

import structlog
import uvicorn

from bidproof.client.client import Client
from bidproof.errors import Unavailable
from bidproof_gateway.address import Address
from bidproof_gateway.app import create_app

# How long a request waits for a service before it gets a 503.
PATIENCE_SECONDS = 10
_GRACE_SECONDS = 1

log = structlog.get_logger()


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.stopping = asyncio.Event()

    async def main_loop(self) -> None:
        """Wake once a second, for the Date header, where uvicorn would poll ten times as often."""
        while not self.stopping.is_set():
            await self.on_tick(0)
            with suppress(TimeoutError):
                await asyncio.wait_for(self.stopping.wait(), 1)

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # signals belong to the program that this runs in

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # An event stream never ends by itself, so what outlasts the grace is hung up on.
        hanging_up = asyncio.get_running_loop().call_later(_GRACE_SECONDS, self._hang_up)
        await super().shutdown(sockets)
        hanging_up.cancel()

    def _hang_up(self) -> None:
        for connection in list(self.server_state.connections):
            connection.transport.abort()


async def serve(nats_url: str, creds: Path, address: Address) -> None:
    """Serve until cancelled."""
    async with running(nats_url, creds, address) as url:
        log.info("gateway_listening", url=url)
        await asyncio.Future()


@asynccontextmanager
async def running(
    nats_url: str, creds: Path, address: Address, patience: float = PATIENCE_SECONDS
) -> AsyncIterator[str]:
    """Yield the gateway's URL once it takes requests. Port 0 is any free one."""
    async with AsyncExitStack() as closing:
        gateway = await _connected(closing, nats_url, creds, patience)
        app = create_app(gateway)
        closing.push_async_callback(app.state.desks.close)
        closing.callback(app.state.uploads.close)
        config = uvicorn.Config(
            app,
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,  # a login link is a secret in a URL
            server_header=False,
            timeout_graceful_shutdown=2 * _GRACE_SECONDS,
        )
        server, listener = _Server(config), closing.enter_context(address.listen())
        serving = asyncio.create_task(server.serve([listener]))
        try:
            yield Address(address.host, listener.getsockname()[1]).url
        finally:
            server.stopping.set()
            await serving


async def _connected(closing: AsyncExitStack, url: str, creds: Path, patience: float) -> Client:
    """Wait for the bus, as the other services do."""
    while True:
        try:
            return await closing.enter_async_context(Client.connect(url, creds, patience=patience))
        except Unavailable:
            log.warning("waiting_for_bus")
            await asyncio.sleep(1)
