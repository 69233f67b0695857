"""A loopback relay with a speed limit each way, which all its connections share."""

import asyncio
from contextlib import suppress

from bidproof.common.asyncio_tasks import end
from bidproof_deploy.deployment import LOOPBACK

_PACKET_BYTES = 8192


class Direction:
    def __init__(self, bytes_per_second, delay):
        self.bytes_per_second = bytes_per_second
        self.carried = 0
        self._delay = delay
        self._free_at = 0

    async def pump(self, source, sink):
        loop = asyncio.get_running_loop()

        def deliver(data):
            if not sink.is_closing():
                sink.write(data)

        with suppress(OSError):
            while data := await source.read(_PACKET_BYTES):
                # What a sleep overran is made up, or a busy machine would mean a slower link.
                began = max(self._free_at, loop.time() - 0.02)
                self._free_at = began + len(data) / self.bytes_per_second
                self.carried += len(data)
                await asyncio.sleep(self._free_at - loop.time())
                loop.call_later(self._delay, deliver, data)
        loop.call_later(self._delay, sink.close)


class ThinLink:
    def __init__(self, target_port, *, up, down, delay=0):
        self.up = Direction(up, delay)
        self.down = Direction(down, delay)
        self.connections = 0
        self._target_port = target_port
        self._relays = []

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._relay, LOOPBACK, 0)
        self.url = f"nats://{LOOPBACK}:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self._server.close()
        await self.cut()

    async def cut(self):
        await end(*self._relays)

    async def _relay(self, from_client, to_client):
        self.connections += 1
        self._relays.append(asyncio.current_task())
        from_server, to_server = await asyncio.open_connection(LOOPBACK, self._target_port)
        with suppress(asyncio.CancelledError):
            await asyncio.gather(
                self.up.pump(from_client, to_server), self.down.pump(from_server, to_client)
            )
        to_client.close()
        to_server.close()
