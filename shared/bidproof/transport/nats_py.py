"""All that bidproof knows of nats-py's insides: the faults that it mends, and errors' texts.

nats-py has no public hook for any of these. Each has a test in `test_nats_py.py` that fails once
the library has changed or mended it, and its workaround can then go.
"""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from nats.aio.client import PING_PROTO, Client
from nats.errors import MaxPayloadError
from nats.protocol.command import pub_cmd

from bidproof.protocol.limits import MAX_HEADER_BYTES


def is_refused_login(error: Exception) -> bool:
    """While connecting, the server's refusal comes as a plain error with the server's words."""
    return "authorization violation" in str(error).lower()


def _is_not_about_eof(record: logging.LogRecord) -> bool:
    return "from eof_received()" not in str(record.msg)


class Nats(Client):
    async def connect(self, *servers: Any, **options: Any) -> None:
        if options.get("tls"):
            # The way that nats-py starts TLS draws this harmless warning at every close.
            logging.getLogger("asyncio").addFilter(_is_not_about_eof)
        await super().connect(*servers, **options)

    @property
    def was_revoked(self) -> bool:
        """Only the server's last words say why it closed the connection."""
        return "revoked" in str(self.last_error).lower()

    def _build_message(self, sid: int, subject: bytes, reply: bytes, *rest: Any) -> Any:
        # A sender chooses these bytes, and nats-py's reader dies on any that are not UTF-8.
        if not (subject.isascii() and reply.isascii()):
            return None
        return super()._build_message(sid, subject, reply, *rest)

    async def _process_headers(self, headers: bytes | None) -> dict[str, str] | None:
        # It dies on a malformed first line too, and stalls on megabytes. Both count as no headers.
        if headers and len(headers) <= MAX_HEADER_BYTES:
            with suppress(IndexError, ValueError):
                return await super()._process_headers(headers)
        return None

    async def _attempt_reconnect(self) -> None:
        # Writing to a closed socket is a RuntimeError under uvloop, and nats-py would give up.
        while not self.is_closed:
            with suppress(RuntimeError):
                return await super()._attempt_reconnect()
            self._status = self.RECONNECTING
            await asyncio.sleep(self.options["reconnect_time_wait"])
        return None

    async def _send_ping(self, future: asyncio.Future[Any] | None = None) -> None:
        # Its own overtakes what was just published, and so would not show that to have arrived.
        self._pongs.append(future or asyncio.Future())
        await self._send_command(PING_PROTO)
        await self._flush_pending()

    async def publish_all(self, messages: Sequence[tuple[str, bytes]]) -> None:
        """Publishing one at a time takes ten calls for each."""
        if any(len(body) > self.max_payload for _, body in messages):
            raise MaxPayloadError
        await self._send_command(
            b"".join([pub_cmd(subject, "", body) for subject, body in messages])
        )
        await self._flush_pending()

    async def arrival(self) -> asyncio.Future[Any]:
        """A future that is done once the server has all that was published so far."""
        pong: asyncio.Future[Any] = asyncio.Future()
        await self._send_ping(pong)
        return pong
