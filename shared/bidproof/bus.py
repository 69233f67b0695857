"""A connection to NATS that outlives outages, with typed requests."""

import asyncio
import base64
import copy
import itertools
import logging
import ssl
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any, Self, TypeVar

import nats.errors
import structlog
from nats.aio.client import Client as Nats
from nats.aio.msg import Msg

from bidproof import subjects
from bidproof.errors import SetupError, TooLarge, Unauthorized, Unavailable, from_refusal
from bidproof.identity import SIGNATURE_HEADER, Credentials
from bidproof.limits import MAX_MESSAGE_BYTES, MIB
from bidproof.models import Message
from bidproof.replies import Refusal
from bidproof.settings import find_tls
from bidproof.tokens import TOKEN_HEADER

M = TypeVar("M", bound=Message)

# On a reply too large for one message: its place among the parts, as in `2/3`.
PART_HEADER = "Bidproof-Part"
# The server counts headers toward its limit, and closes a connection that passes it.
_MAX_HEADER_BYTES = 4096
MAX_BODY_BYTES = MAX_MESSAGE_BYTES - _MAX_HEADER_BYTES
_PING_SECONDS = 3
_FIRST_WAIT_SECONDS = 3
_LONGEST_WAIT_SECONDS = 15
_LONGEST_TOKEN = 200
_UNTRUSTED = (ssl.SSLCertVerificationError, nats.errors.SecureConnWantedError)

log = structlog.get_logger()
# The way that nats-py starts TLS draws this harmless warning at every close.
logging.getLogger("asyncio").addFilter(lambda record: "from eof_received()" not in str(record.msg))


class _Nats(Nats):
    def _build_message(self, sid: int, subject: bytes, reply: bytes, *rest: Any) -> Any:
        # A sender chooses these bytes, and nats-py's reader dies on any that are not UTF-8.
        if not (subject.isascii() and reply.isascii()):
            return None
        return super()._build_message(sid, subject, reply, *rest)

    async def _process_headers(self, headers: bytes | None) -> dict[str, str] | None:
        # It dies on a malformed first line too, and stalls on megabytes. Both count as no headers.
        if headers and len(headers) <= _MAX_HEADER_BYTES:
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


class Bus:
    def __init__(self, url: str, credentials: Credentials) -> None:
        self.url = url
        self.credentials = credentials
        self.name = credentials.name
        self.speaks_for = self.name  # another, where the gateway bears a token
        self._tls = find_tls(url)
        self._token: str | None = None
        self.nats = _Nats()
        self.on_reconnect: list[Callable[[], None]] = []
        self._inbox = ""
        self._tickets = itertools.count()
        self._replies: dict[str, tuple[asyncio.Future[bytes], list[bytes]]] = {}
        self._last_error: Exception | None = None
        self._rejected = asyncio.Event()

    async def open(self, patience: float | None) -> None:
        """Connect, waiting up to `patience` seconds for the server, or without end."""
        connecting = asyncio.create_task(self._connect())
        rejected = asyncio.create_task(self._rejected.wait())
        try:
            await asyncio.wait(
                (connecting, rejected), timeout=patience, return_when=asyncio.FIRST_COMPLETED
            )
        finally:
            rejected.cancel()
            gave_up = connecting.cancel()
        if isinstance(self._last_error, _UNTRUSTED) and self._rejected.is_set():
            raise SetupError(
                f"the server at {self.url} cannot be trusted ({self._last_error}). It needs TLS, "
                "a tls:// URL with a name in its certificate, and its authority in BIDPROOF_NATS_CA"
            )
        if self._rejected.is_set():
            raise SetupError(
                f"the server at {self.url} refused the credentials of {self.name}; "
                "they are revoked, or belong to another deployment"
            )
        if gave_up or connecting.exception():
            cause = self._last_error if gave_up else connecting.exception()
            raise Unavailable(
                f"cannot reach NATS at {self.url} ({cause}). Is the market running? "
                "`bidproof dev` starts one on this machine"
            )
        self._inbox = self.nats.new_inbox()
        await self.subscribe(f"{self._inbox}.*", self._on_reply)

    def bearing(self, token: str) -> Self:
        """The same connection, with each request made on behalf of a token's principal."""
        if not (token.isascii() and token.isprintable() and 0 < len(token) <= _LONGEST_TOKEN):
            raise Unauthorized("that is not a token; `bidproof token` prints one")
        forwarding = copy.copy(self)
        forwarding._token = token
        return forwarding

    async def close(self) -> None:
        # During a reconnect, nats-py may raise a CancelledError that is not the caller's.
        await asyncio.gather(asyncio.wait_for(self.nats.close(), 2), return_exceptions=True)

    async def subscribe(self, subject: str, callback: Callable[[Msg], Awaitable[None]]) -> Any:
        return await self.nats.subscribe(subject, cb=callback)

    @asynccontextmanager
    async def listening(
        self, subject: str, callback: Callable[[Msg], Awaitable[None]]
    ) -> AsyncIterator[None]:
        subscription = await self.subscribe(subject, callback)
        try:
            yield
        finally:
            with suppress(nats.errors.Error):  # the connection has closed
                await subscription.unsubscribe()

    async def publish(
        self, subject: str, body: bytes, headers: dict[str, str] | None = None, reply: str = ""
    ) -> None:
        """Send without a promise: whatever must arrive is repeated by its sender."""
        if len(body) > MAX_BODY_BYTES:
            raise TooLarge(
                f"a message of {len(body):,} bytes passes the limit of "
                f"{MAX_MESSAGE_BYTES // MIB} MiB"
            )
        if self.nats.is_closed:
            raise self._closed()
        if self.nats.is_connected:
            with suppress(OSError, RuntimeError):  # it has broken, and is about to reconnect
                await self.nats.publish(subject, body, reply, headers)

    async def reply(self, subject: str, body: bytes) -> None:
        starts = range(0, len(body), MAX_BODY_BYTES)
        for place, start in enumerate(starts, 1):
            part = body[start : start + MAX_BODY_BYTES]
            headers = {PART_HEADER: f"{place}/{len(starts)}"} if len(starts) > 1 else None
            await self.publish(subject, part, headers)

    async def say(
        self, verb: str, body: bytes, reply: type[M], *, patience: float, signed: bool = False
    ) -> M:
        """Speak as this principal, repeating until a service answers or patience runs out."""
        headers = {SIGNATURE_HEADER: self.credentials.key.sign(body)} if signed else None
        if self._token:
            headers = {**(headers or {}), TOKEN_HEADER: self._token}
        give_up_at = time.monotonic() + patience
        allowed = _FIRST_WAIT_SECONDS
        for attempt in itertools.count():
            asked_at = time.monotonic()
            timeout = max(0.1, min(allowed, give_up_at - asked_at))
            try:
                return await self.ask(
                    subjects.said_by(self.name, verb), body, reply, timeout, headers
                )
            except Unavailable:
                if time.monotonic() >= give_up_at or self.nats.is_closed:
                    raise
            # Only silence earns a longer wait, or one request lost after an outage would stall.
            if time.monotonic() - asked_at > timeout / 2:
                allowed = min(allowed + 2, _LONGEST_WAIT_SECONDS)
            await asyncio.sleep(min(0.02 * 2 ** min(attempt, 6), 1))
        raise AssertionError("unreachable")

    async def ask(
        self,
        subject: str,
        body: bytes,
        reply: type[M],
        timeout: float,
        headers: dict[str, str] | None = None,
    ) -> M:
        """Make one request. A refusal is raised as its error."""
        if self.nats.is_closed:
            raise self._closed()
        if not self.nats.is_connected:
            raise Unavailable(f"cannot reach NATS at {self.url}. Is the market running?")
        inbox = f"{self._inbox}.{next(self._tickets)}"
        loop = asyncio.get_running_loop()
        arrived: asyncio.Future[bytes] = loop.create_future()
        self._replies[inbox] = (arrived, [])
        timer = loop.call_later(timeout, _give_up, arrived)
        try:
            await self.publish(subject, body, headers, inbox)
            answer = await arrived
        finally:
            timer.cancel()
            del self._replies[inbox]
        if not answer:
            verb = subject.rpartition(".")[2]
            raise Unavailable(f"no service answered `{verb}`. Are the services running?")
        if answer.startswith(b'{"error":'):
            problem = Refusal.from_json(answer).error
            raise from_refusal(problem.code, problem.message)
        return reply.from_json(answer)

    def _closed(self) -> Unavailable:
        if "revoked" in str(self.nats.last_error).lower():
            return Unavailable(f"{self.name} has been revoked")
        return Unavailable(f"the connection to NATS at {self.url} is closed")

    async def _on_reply(self, message: Msg) -> None:
        if not (waiting := self._replies.get(message.subject)) or waiting[0].done():
            return
        arrived, parts = waiting
        parts.append(message.data)
        place, _, count = (message.headers or {}).get(PART_HEADER, "1/1").partition("/")
        if place == count:
            arrived.set_result(b"".join(parts) if str(len(parts)) == count else b"")

    async def _connect(self) -> None:
        key = self.credentials.key
        await self.nats.connect(
            self.url.split(","),
            name=self.name,
            tls=self._tls,
            inbox_prefix=subjects.inbox_of(self.name),
            user_jwt_cb=self.credentials.jwt.encode,
            signature_cb=lambda nonce: base64.b64encode(key.sign_raw(nonce.encode())),
            max_reconnect_attempts=-1,
            reconnect_time_wait=0.2,  # type: ignore[arg-type]
            ping_interval=_PING_SECONDS,
            error_cb=self._on_error,
            reconnected_cb=self._on_reconnected,
        )

    async def _on_error(self, error: Exception) -> None:
        if "authorization violation" in str(error).lower():
            self._rejected.set()
        if isinstance(error, _UNTRUSTED) and not self._inbox:
            self._rejected.set()
        # An outage repeats one error five times a second, and `open` reports its own.
        if self._inbox and repr(error) != repr(self._last_error):
            log.warning("bus_error", principal=self.name, error=repr(error))
        self._last_error = error

    async def _on_reconnected(self) -> None:
        self._last_error = None
        log.info("bus_reconnected", principal=self.name)
        for arrived, _ in self._replies.values():
            _give_up(arrived)
        for callback in self.on_reconnect:
            callback()


def _give_up(arrived: asyncio.Future[bytes]) -> None:
    # An empty reply is also how the server says that nobody listens.
    if not arrived.done():
        arrived.set_result(b"")
