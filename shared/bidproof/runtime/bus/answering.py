"""What a replica does with a request, whether it is active or stands by: limit, admit and reply."""

import asyncio
import re
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from typing import Any

import asyncpg
import structlog
from nats.aio.msg import Msg

from bidproof.common.logs import origin
from bidproof.errors import (
    BidproofError,
    Forbidden,
    Invalid,
    ServiceError,
    Unauthorized,
    Unavailable,
)
from bidproof.protocol import subjects
from bidproof.protocol.base import Message
from bidproof.protocol.keys import SIGNATURE_HEADER, check_signature
from bidproof.protocol.principals import Principal
from bidproof.protocol.replies import Refusal
from bidproof.protocol.tokens import TOKEN_HEADER, Token
from bidproof.runtime.bus.inbox import RateLimit
from bidproof.runtime.bus.slow_links import Piece, Unfinished
from bidproof.runtime.core.step import Command, Request
from bidproof.runtime.core.tokens import resolve
from bidproof.runtime.definition import Query, RowReader, SharedQuery
from bidproof.runtime.faults import is_outage, named
from bidproof.runtime.health.metrics import Vitals
from bidproof.transport.bus import KEPT_HEADER, LIMIT_MARK, PIECE_HEADER

Route = Command[Any] | Query[Any] | SharedQuery

_QUERIES_PER_PRINCIPAL = 64
_INBOX_TAIL = re.compile(r"(\.[\w-]{1,64}){1,4}", re.ASCII)
_REPLY_LIMIT = re.compile(rf"{LIMIT_MARK}(\d{{1,9}})$", re.ASCII)
_READ = re.compile(r"(\S+) (\d{1,10}) (\d{1,10})", re.ASCII)

log = structlog.get_logger()


def own_inbox(name: str, reply: str) -> str:
    """The reply subject if it is the sender's own. Any other would let it write to others."""
    prefix = subjects.inbox_of(name)
    return reply if reply.startswith(prefix) and _INBOX_TAIL.fullmatch(reply, len(prefix)) else ""


class Answering:
    def __init__(self, reader: RowReader, vitals: Vitals) -> None:
        self._bus = reader.bus
        self._vitals = vitals
        self._rate = RateLimit(reader.config.tuning.requests_per_second)
        self._answering: set[asyncio.Task[None]] = set()
        self._open_queries: Counter[str] = Counter()
        self._unfinished = Unfinished()

    def close(self) -> None:
        for task in self._answering:
            task.cancel()

    async def reply(self, subject: str, body: bytes) -> None:
        """Send a reply, or keep it to be read in pieces if it passes the limit in its subject."""
        if not (limit := _REPLY_LIMIT.search(subject)) or len(body) <= int(limit[1]):
            await self._bus.publish_in_parts(subject, body)
            return
        try:
            self._unfinished.keep(subject, body, time.monotonic())
        except Unavailable as error:
            await self._refuse(subject, error)
        else:
            await self._bus.publish(subject, b"", {KEPT_HEADER: str(len(body))})

    async def _refuse(self, subject: str, error: BidproofError) -> None:
        await self._bus.publish_in_parts(subject, Refusal.of(error).to_json())

    def _read(self, name: str, wanted: str) -> bytes:
        if not (read := _READ.fullmatch(wanted)):
            return b""
        inbox = own_inbox(name, read[1])
        return self._unfinished.read(inbox, int(read[2]), int(read[3]), time.monotonic())

    def _token(self, tokens: Mapping[str, Token], route: Route, verb: str, message: Msg) -> Token:
        secret = (message.headers or {}).get(TOKEN_HEADER, "")
        service = self._vitals.service
        token = resolve(
            tokens, secret, time.time(), service=service, consultation=route.consultation
        )
        if token.once != (verb == "redeem_token"):
            raise Unauthorized("a login link is good for logging in, and nothing else is")
        return token

    def _admit(
        self,
        route: Route,
        verb: str,
        sender: Principal,
        token: Token | None,
        message: Msg,
        reply_to: str,
    ) -> Request[Any] | None:
        """The request, unless more of its pieces are to come."""
        body = self._join(route, verb, sender.name, message, reply_to)
        return None if body is None else self._check(route, verb, sender, token, message, body)

    def _join(self, route: Route, verb: str, name: str, message: Msg, inbox: str) -> bytes | None:
        """Count it toward the sender's rate, and return its body once that is whole."""
        headers = message.headers or {}
        piece, now = Piece.of(message.data, headers.get(PIECE_HEADER)), time.monotonic()
        if piece.start == 0:  # a refusal at a later piece would waste those before it
            # Heartbeats have a bucket of their own, or a busy agent would lose its leases.
            bucket = f"{name}.offer" if verb == "offer" else name
            self._rate.spend(bucket, piece.whole_size * isinstance(route, Command), now)
        return self._unfinished.join(inbox, piece, now)

    def _check(
        self,
        route: Route,
        verb: str,
        sender: Principal,
        token: Token | None,
        message: Msg,
        body: bytes,
    ) -> Request[Any]:
        if sender.revoked:
            raise Forbidden(f"{sender.name} has been revoked", reason="revoked")
        if sender.role not in route.roles and not (token and token.decision):
            raise Forbidden(
                f"{sender.name} has the role {sender.role}; `{verb}` needs "
                + " or ".join(sorted(route.roles)),
                reason="wrong_role",
            )
        signature = ""
        if isinstance(route, Command) and route.signed:
            signature = (message.headers or {}).get(SIGNATURE_HEADER, "")
            check_signature(sender.public_key, body, signature)
        return Request(sender, route.model.from_json(body or b"{}"), body, signature, token)

    def _start(
        self, name: str, answer: Callable[[], Awaitable[Message | None]], reply_to: str
    ) -> None:
        if self._open_queries[name] >= _QUERIES_PER_PRINCIPAL:
            raise Unavailable(
                f"the limit is {_QUERIES_PER_PRINCIPAL} queries at once; slow down",
                reason="slow_down",
            )
        self._open_queries[name] += 1
        task = self._spawn(self._respond(answer, reply_to))
        task.add_done_callback(lambda _: self._open_queries.subtract([name]))

    async def _respond(
        self, answer: Callable[[], Awaitable[Message | None]], reply_to: str
    ) -> None:
        try:
            reply = await answer()
            body = reply.to_json() if reply else None
        except Exception as error:
            body = Refusal.of(self._explained(error)).to_json()
        if body is not None:
            await self.reply(reply_to, body)

    def _explained(self, error: Exception) -> BidproofError:
        if isinstance(error, BidproofError):
            return error
        service = self._vitals.service
        log.error("query_failed", service=service, error=origin(error))
        text = f"the {service} could not answer, with {named(error)}; see its log"
        if isinstance(error, asyncpg.DataError):
            return Invalid(text)
        return Unavailable(text) if is_outage(error) else ServiceError(text)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._answering.add(task)
        task.add_done_callback(self._answering.discard)
        return task
