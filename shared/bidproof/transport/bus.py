"""A connection to NATS that outlives outages, with typed requests."""

import asyncio
import base64
import copy
import itertools
import ssl
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self, TypeVar

import nats.errors
import structlog
from nats.aio.msg import Msg

from bidproof.errors import SetupError, TooLarge, Unauthorized, Unavailable, from_refusal
from bidproof.protocol import subjects
from bidproof.protocol.base import Message
from bidproof.protocol.credentials import Credentials
from bidproof.protocol.keys import SIGNATURE_HEADER
from bidproof.protocol.limits import KIB, MAX_MESSAGE_BYTES, MIB
from bidproof.protocol.replies import Refusal
from bidproof.protocol.tokens import TOKEN_HEADER
from bidproof.transport.nats_py import Nats, is_refused_login
from bidproof.transport.parts import MAX_BODY_BYTES, Joiner, split
from bidproof.transport.settings import find_tls
from bidproof.transport.window import Window

M = TypeVar("M", bound=Message)

# On a piece of a request: where it starts and the size of the whole, as in `16384/3500000`.
PIECE_HEADER = "Bidproof-Piece"
# Ends a reply subject, before the size of the largest reply that may come whole.
LIMIT_MARK = "-max-"
# On an empty reply: the size of the real one, which passed that limit.
KEPT_HEADER = "Bidproof-Kept"
# Asks for a piece of a kept reply: its reply subject, and where the piece starts and ends.
READ_HEADER = "Bidproof-Read"
# A request or reply up to this size never waits for its turn on the link.
_SMALL_REQUEST_BYTES = 2 * KIB
_SMALL_REPLY_BYTES = 8 * KIB
_PING_SECONDS = 3
_FIRST_WAIT_SECONDS = 3
_LONGEST_WAIT_SECONDS = 15
_LONGEST_TOKEN = 200
# A nats-server that has only just started may refuse good credentials, but not for this long.
_FALSE_REFUSAL_SECONDS = 0.3
# It takes 2 s to refuse those of another deployment.
_SECOND_LOGIN_SECONDS = 5
_UNTRUSTED = (ssl.SSLCertVerificationError, nats.errors.SecureConnWantedError)

log = structlog.get_logger()


@dataclass
class _Reply:
    arrived: asyncio.Future[bytes] = field(default_factory=asyncio.Future)
    parts: Joiner = field(default_factory=Joiner)
    # Its size, if the service has kept it to be read in pieces.
    kept_size: int = 0

    def give_up(self) -> None:
        # An empty reply is also how the server says that nobody listens.
        if not self.arrived.done():
            self.arrived.set_result(b"")

    async def within(self, seconds: float) -> bytes:
        timer = asyncio.get_running_loop().call_later(seconds, self.give_up)
        try:
            return await self.arrived
        finally:
            timer.cancel()


class Bus:
    def __init__(self, url: str, credentials: Credentials) -> None:
        self.url = url
        self.credentials = credentials
        self.name = credentials.name
        self.speaks_for = self.name  # another, where the gateway bears a token
        self._tls = find_tls(url)
        self._token: str | None = None
        self.nats = Nats()
        self.on_reconnect: list[Callable[[], None]] = []
        self._inbox = ""
        self._tickets = itertools.count()
        self._replies: dict[str, _Reply] = {}
        self._uplink = Window()
        self._downlink = Window()
        self._last_error: Exception | None = None
        self._refused_since: float | None = None
        self._rejected = asyncio.Event()

    async def open(self, patience: float | None) -> None:
        """Connect, waiting up to `patience` seconds for the server, or without end."""
        connecting = asyncio.create_task(self._connect())
        rejected = asyncio.create_task(self._rejected.wait())
        either = partial(asyncio.wait, (connecting, rejected), return_when=asyncio.FIRST_COMPLETED)
        try:
            ended, _ = await either(timeout=patience)
            if not ended and self._refused_since:
                await either(timeout=_SECOND_LOGIN_SECONDS)
        finally:
            rejected.cancel()
            gave_up = connecting.cancel()
        if isinstance(self._last_error, _UNTRUSTED) and self._rejected.is_set():
            raise SetupError(
                f"the server at {self.url} cannot be trusted ({self._last_error}). It needs TLS, "
                "a tls:// URL with a name in its certificate, and its authority in BIDPROOF_NATS_CA"
            )
        # The server may hear of a revocation just after it has let this one in.
        was_revoked = self.nats.is_closed and self.nats.was_revoked
        if was_revoked or self._rejected.is_set():
            raise SetupError(
                f"the server at {self.url} refused the credentials of {self.name}; "
                "they are revoked, or belong to another deployment"
            )
        if gave_up or connecting.exception():
            cause = self._last_error if gave_up else connecting.exception()
            raise Unavailable(
                f"cannot reach NATS at {self.url} ({cause}). Is the market running? "
                "`bidproof dev` starts one on this machine",
                reason="no_bus",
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
        closing = asyncio.gather(asyncio.wait_for(self.nats.close(), 2), return_exceptions=True)
        await asyncio.shield(closing)  # cut short, it would leave its subscriptions' tasks

    async def subscribe(
        self, subject: str, callback: Callable[[Msg], Awaitable[None]], queue: str = ""
    ) -> Any:
        """Of the subscribers that name the same `queue`, only one gets each message."""
        if self.nats.is_closed:
            raise self._closed()
        return await self.nats.subscribe(subject, queue, cb=callback)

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
        _check_size(body)
        if self.nats.is_closed:
            raise self._closed()
        if self.nats.is_connected:
            with suppress(OSError, RuntimeError):  # it has broken, and is about to reconnect
                await self.nats.publish(subject, body, reply, headers)

    async def publish_all(self, messages: Sequence[tuple[str, bytes]]) -> None:
        """As `publish`, for a service's many small messages, whose subjects it has made itself."""
        if not messages:
            return
        _check_size(max((body for _, body in messages), key=len))
        if self.nats.is_closed:
            raise self._closed()
        if self.nats.is_connected:
            with suppress(OSError, RuntimeError):
                await self.nats.publish_all(messages)

    async def publish_in_parts(self, subject: str, body: bytes) -> None:
        for part, headers in split(body):
            await self.publish(subject, part, headers)

    async def request(
        self, verb: str, body: bytes, reply: type[M], *, patience: float, signed: bool = False
    ) -> M:
        """Speak as this principal, repeating until a service answers or patience runs out.

        Large requests and replies go at the link's pace, and that time costs no patience.
        """
        _check_size(body)
        subject = subjects.said_by(self.name, verb)
        headers = {SIGNATURE_HEADER: self.credentials.key.sign(body)} if signed else {}
        if self._token:
            headers[TOKEN_HEADER] = self._token
        give_up_at = time.monotonic() + patience
        allowed = _FIRST_WAIT_SECONDS
        for attempt in itertools.count():
            asked_at = time.monotonic()
            timeout = max(0.1, min(allowed, give_up_at - asked_at))
            try:
                return await self._ask_paced(subject, body, reply, timeout, headers)
            except Unavailable:
                give_up_at += max(0, time.monotonic() - asked_at - allowed)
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
        """Make one request, whole and at once. A refusal is raised as its error."""
        return _parsed(await self._exchange(subject, body, timeout, headers), reply, subject)

    async def _exchange(
        self, subject: str, body: bytes, timeout: float, headers: dict[str, str] | None
    ) -> bytes:
        with self._expecting() as (inbox, expected):
            await self.publish(subject, body, headers, inbox)
            return await expected.within(timeout)

    async def _ask_paced(
        self, subject: str, body: bytes, reply: type[M], timeout: float, headers: dict[str, str]
    ) -> M:
        limit = max(self._downlink.size // (len(self._replies) + 1), _SMALL_REPLY_BYTES)
        with self._expecting(f"{LIMIT_MARK}{limit}") as (inbox, expected):
            began = time.monotonic()
            if len(body) <= _SMALL_REQUEST_BYTES:
                await self.publish(subject, body, headers or None, inbox)
            elif not await self._send_pieces(subject, body, headers, inbox):
                expected.give_up()
            sent_at = time.monotonic()
            # What took long to send is worth a longer wait before it is sent again.
            answer = await expected.within(timeout + min(sent_at - began, _LONGEST_WAIT_SECONDS))
        if expected.kept_size:
            answer = await self._read_pieces(subject, inbox, expected.kept_size)
        elif len(answer) > _SMALL_REPLY_BYTES:
            self._downlink.note(len(answer), time.monotonic() - sent_at)
        elif not answer:
            self._downlink.start_again()
        return _parsed(answer, reply, subject)

    async def _send_pieces(
        self, subject: str, body: bytes, headers: dict[str, str], inbox: str
    ) -> bool:
        """False if it was cut short, by an outage or by an early refusal."""
        arrived = self._replies[inbox].arrived

        async def send(start: int, end: int) -> bool:
            if arrived.done() or not self.nats.is_connected:
                return False
            place = {PIECE_HEADER: f"{start}/{len(body)}"} if end - start < len(body) else {}
            await self.publish(subject, body[start:end], headers | place or None, inbox)
            heard, _ = await asyncio.wait(
                (await self.nats.arrival(), arrived),
                timeout=_LONGEST_WAIT_SECONDS,
                return_when=asyncio.FIRST_COMPLETED,
            )
            return bool(heard)

        return await self._uplink.move(len(body), send)

    async def _read_pieces(self, subject: str, inbox: str, size: int) -> bytes:
        pieces: dict[int, bytes] = {}

        async def read(start: int, end: int) -> bool:
            wanted = {READ_HEADER: f"{inbox} {start} {end}"}
            with suppress(Unavailable):
                pieces[start] = await self._exchange(subject, b"", _LONGEST_WAIT_SECONDS, wanted)
            return len(pieces.get(start, b"")) == end - start

        if not await self._downlink.move(size, read):
            return b""
        return b"".join(pieces[start] for start in sorted(pieces))

    @contextmanager
    def _expecting(self, ending: str = "") -> Iterator[tuple[str, _Reply]]:
        """A new reply subject, and what comes to it."""
        if self.nats.is_closed:
            raise self._closed()
        if not self.nats.is_connected:
            raise Unavailable(
                f"cannot reach NATS at {self.url}. Is the market running?", reason="no_bus"
            )
        inbox = f"{self._inbox}.{next(self._tickets)}{ending}"
        self._replies[inbox] = _Reply()
        try:
            yield inbox, self._replies[inbox]
        finally:
            del self._replies[inbox]

    def _closed(self) -> Unavailable:
        if self.nats.was_revoked:
            return Unavailable(f"{self.name} has been revoked", reason="revoked")
        return Unavailable(f"the connection to NATS at {self.url} is closed", reason="no_bus")

    async def _on_reply(self, message: Msg) -> None:
        if not (reply := self._replies.get(message.subject)) or reply.arrived.done():
            return
        reply.kept_size = int((message.headers or {}).get(KEPT_HEADER, 0))
        if (body := reply.parts.add(message)) is not None:
            reply.arrived.set_result(body)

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
            reconnect_time_wait=0.2,
            ping_interval=_PING_SECONDS,
            error_cb=self._on_error,
            reconnected_cb=self._on_reconnected,
        )

    async def _on_error(self, error: Exception) -> None:
        if is_refused_login(error):
            self._refused_since = self._refused_since or time.monotonic()
            if time.monotonic() - self._refused_since > _FALSE_REFUSAL_SECONDS:
                self._rejected.set()
        elif isinstance(error, ConnectionRefusedError):  # the next server is a new one
            self._refused_since = None
        if isinstance(error, _UNTRUSTED) and not self._inbox:
            self._rejected.set()
        # An outage repeats one error five times a second, and `open` reports its own.
        if self._inbox and repr(error) != repr(self._last_error):
            log.warning("bus_error", principal=self.name, error=repr(error))
        self._last_error = error

    async def _on_reconnected(self) -> None:
        self._last_error = None
        log.info("bus_reconnected", principal=self.name)
        self._uplink.start_again()
        for reply in self._replies.values():
            reply.give_up()
        for callback in self.on_reconnect:
            callback()


def _check_size(body: bytes) -> None:
    if len(body) > MAX_BODY_BYTES:
        raise TooLarge(
            f"a message of {len(body):,} bytes passes the limit of {MAX_MESSAGE_BYTES // MIB} MiB"
        )


def _parsed(answer: bytes, reply: type[M], subject: str) -> M:
    if not answer:
        verb = subject.rpartition(".")[2]
        raise Unavailable(
            f"no service answered `{verb}`. Are the services running?", reason="no_service"
        )
    if answer.startswith(b'{"error":'):
        problem = Refusal.from_json(answer).error
        raise from_refusal(**vars(problem))
    return reply.from_json(answer)
