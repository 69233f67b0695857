"""A loopback relay whose connections can freeze without closing."""

import asyncio
from contextlib import suppress

from bidproof.common.asyncio_tasks import end
from bidproof_deploy.deployment import LOOPBACK
from bidproof_local.ports import free_port


class Proxy:
    def __init__(self, target_port):
        self._target_port = target_port
        self._frozen = False
        # Each connection's gate, which is set while its bytes may pass.
        self._gates = {}
        self._stranded = set()
        # Whether any bytes have met a frozen connection.
        self.holding = False

    async def __aenter__(self):
        self.port = free_port()
        self._server = await asyncio.start_server(self._relay, LOOPBACK, self.port)
        return self

    async def __aexit__(self, *_):
        self._server.close()
        await end(*self._gates)

    def freeze(self, *, for_good=False):
        """Pass nothing on, not even a close. `for_good`: what is open now will never thaw."""
        self._frozen = True
        for gate in self._gates.values():
            gate.clear()
        if for_good:
            self._stranded.update(self._gates)

    def thaw(self):
        self._frozen = False
        for connection in self._gates.keys() - self._stranded:
            self._gates[connection].set()

    async def _relay(self, from_client, to_client):
        connection = asyncio.current_task()
        gate = self._gates[connection] = asyncio.Event()
        if not self._frozen:
            gate.set()
        try:
            with suppress(OSError, asyncio.CancelledError):
                await gate.wait()
                from_server, to_server = await asyncio.open_connection(LOOPBACK, self._target_port)
                await asyncio.gather(
                    self._pump(from_client, to_server, gate),
                    self._pump(from_server, to_client, gate),
                )
        finally:
            to_client.close()
            del self._gates[connection]

    async def _pump(self, source, sink, gate):
        try:
            with suppress(OSError, RuntimeError):  # uvloop's word for a closed socket
                while data := await source.read(1 << 16):
                    self.holding |= not gate.is_set()
                    await gate.wait()
                    sink.write(data)
                    await sink.drain()
            await gate.wait()
        finally:
            sink.close()
