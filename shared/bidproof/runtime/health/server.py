"""Serves /healthz, /readyz and /metrics from a thread, which a stuck loop cannot silence."""

import asyncio
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from bidproof.errors import SetupError
from bidproof.protocol.credentials import Credentials
from bidproof.runtime.health.metrics import NO_BUS, Vitals
from bidproof.runtime.server_versions import check_nats
from bidproof.transport.bus import Bus


@contextmanager
def serving_health(address: str, replicas: Sequence[Vitals]) -> Iterator[int]:
    """Listen on `host:port`, and yield the port."""

    class Handler(BaseHTTPRequestHandler):
        timeout = 5

        def do_GET(self) -> None:
            status, kind, body = _respond(self.path, replicas)
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            """A probe every few seconds is not worth a line."""

    host, _, port = address.rpartition(":")
    try:
        server = ThreadingHTTPServer((host or "127.0.0.1", int(port)), Handler)
    except (OSError, ValueError, OverflowError) as error:
        raise SetupError(f"BIDPROOF_HEALTH_ADDRESS={address} cannot be used: {error}") from None
    with server:
        threading.Thread(target=server.serve_forever, name="bidproof-health", daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


async def watch_bus(vitals: Vitals, url: str, creds: Path) -> None:
    """The vitals of a process that has no state, and needs only a bus that it can trust."""
    bus = Bus(url, Credentials.read(creds))
    try:
        await bus.open(patience=None)
        while True:
            check_nats(bus)
            if bus.nats.is_connected:
                vitals.saw(NO_BUS)
            await asyncio.sleep(1)
    finally:
        await bus.close()


def _respond(path: str, replicas: Sequence[Vitals]) -> tuple[int, str, bytes]:
    if path == "/metrics":
        return 200, CONTENT_TYPE_LATEST, generate_latest()
    if path not in ("/healthz", "/readyz"):
        return 404, "text/plain", b"try /healthz, /readyz or /metrics\n"
    problems = [f"{each.service}: {problem}\n" for each in replicas for problem in each.problems()]
    if path == "/readyz" and problems:
        return 503, "text/plain", "".join(problems).encode()
    standbys = (
        f"{each.service}: stands by, and answers {'' if each.is_answering else 'no '}queries\n"
        for each in replicas
        if each.is_standby and path == "/readyz"
    )
    return 200, "text/plain", "".join(("ok\n", *standbys)).encode()
