"""Where requests come in: who speaks, whether they may, and where the reply may go."""

import asyncio
import re
import time
from collections import Counter, deque
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, Generic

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
from bidproof.protocol.tokens import GATEWAY, TOKEN_HEADER, Token
from bidproof.runtime.bus.inbox import RateLimit
from bidproof.runtime.bus.slow_links import Piece, Unfinished
from bidproof.runtime.core.engine import Arrival, PrincipalCommand, Replayed
from bidproof.runtime.core.messages import (
    AskCondition,
    Flush,
    ReplaySetAside,
    WhatIsSetAside,
    decode,
)
from bidproof.runtime.core.step import Command, Request, S
from bidproof.runtime.core.tokens import resolve
from bidproof.runtime.definition import Query, Reader, Service
from bidproof.runtime.faults import is_outage, named
from bidproof.runtime.health import diagnostics
from bidproof.runtime.health.metrics import Vitals
from bidproof.transport.bus import KEPT_HEADER, LIMIT_MARK, PIECE_HEADER, READ_HEADER, Bus

_QUERIES_PER_PRINCIPAL = 64
_MOST_FROM_UNKNOWN_SENDERS = 64
_INBOX_TAIL = re.compile(r"(\.[\w-]{1,64}){1,4}", re.ASCII)
_REPLY_LIMIT = re.compile(rf"{LIMIT_MARK}(\d{{1,9}})$", re.ASCII)
_READ = re.compile(r"(\S+) (\d{1,10}) (\d{1,10})", re.ASCII)

log = structlog.get_logger()


def own_inbox(name: str, reply: str) -> str:
    """The reply subject if it is the sender's own. Any other would let it write to others."""
    prefix = subjects.inbox_of(name)
    return reply if reply.startswith(prefix) and _INBOX_TAIL.fullmatch(reply, len(prefix)) else ""


async def refuse_all(service: Service[S], bus: Bus, error: BidproofError) -> None:
    """Answer people, and the other services, with an error. Agents wait, as in an outage."""
    refusal = Refusal.of(error).to_json()

    async def on_question(message: Msg) -> None:
        await bus.publish_in_parts(message.reply, refusal)

    async def on_request(message: Msg) -> None:
        if reply_to := own_inbox(message.subject.split(".")[-2], message.reply):
            await bus.publish_in_parts(reply_to, refusal)

    await bus.subscribe(subjects.internal("question", service.name), on_question)
    routes: dict[str, Command[S] | Query[S]] = {**service.rules.commands, **service.queries}
    for verb, route in routes.items():
        if "agent" not in route.roles:
            await bus.subscribe(subjects.said_by("*", verb), on_request)


class Requests(Generic[S]):
    def __init__(
        self,
        service: Service[S],
        reader: Reader[S],
        vitals: Vitals,
        deliver: Callable[[Arrival], None],
    ) -> None:
        self._service = service
        self._reader = reader
        self._bus = reader.bus
        self._vitals = vitals
        self._deliver = deliver
        self._rate = RateLimit(reader.state.tuning.requests_per_second)
        self._routes: dict[str, Command[S] | Query[S]] = {
            **service.rules.commands,
            **service.queries,
        }
        self._answering: set[asyncio.Task[None]] = set()
        self._open_queries: Counter[str] = Counter()
        self._unfinished = Unfinished()
        # From principals so new that the ledger's word of them is still on its way.
        self._from_unknown_senders: deque[Msg] = deque(maxlen=_MOST_FROM_UNKNOWN_SENDERS)

    async def open(self) -> None:
        for verb in self._routes:
            await self._bus.subscribe(subjects.said_by("*", verb), self._on_request)
        await self._bus.subscribe(
            subjects.internal("question", self._service.name), self._on_question
        )

    def close(self) -> None:
        for task in self._answering:
            task.cancel()

    async def retry_unknown_senders(self) -> None:
        for _ in range(len(self._from_unknown_senders)):
            await self._on_request(self._from_unknown_senders.popleft())

    async def reply(self, subject: str, body: bytes) -> None:
        """Send a reply, or keep it to be read in pieces if it passes the limit in its subject."""
        if not (limit := _REPLY_LIMIT.search(subject)) or len(body) <= int(limit[1]):
            await self._bus.publish_in_parts(subject, body)
            return
        try:
            self._unfinished.keep(subject, body, time.monotonic())
        except Unavailable as error:
            await self._bus.publish_in_parts(subject, Refusal.of(error).to_json())
        else:
            await self._bus.publish(subject, b"", {KEPT_HEADER: str(len(body))})

    async def _on_request(self, message: Msg) -> None:
        *_, name, verb = message.subject.split(".")
        if name != GATEWAY and name not in self._reader.state.principals:
            self._from_unknown_senders.append(message)
            return
        route = self._routes[verb]
        reply_to = own_inbox(name, message.reply)
        headers = message.headers or {}
        answers = reply_to and not (isinstance(route, Command) and route.silent)
        if READ_HEADER in headers:
            if answers:
                await self._bus.publish(reply_to, self._read(name, headers[READ_HEADER]))
            return
        try:
            token = self._token(route, verb, message) if name == GATEWAY else None
            sender = self._reader.state.principals[token.principal if token else name]
            piece, now = Piece.of(message.data, headers.get(PIECE_HEADER)), time.monotonic()
            if piece.start == 0:  # a refusal at a later piece would waste those before it
                # Heartbeats have a bucket of their own, or a busy agent would lose its leases.
                bucket = f"{sender.name}.offer" if verb == "offer" else sender.name
                self._rate.spend(bucket, piece.whole_size * isinstance(route, Command), now)
            if (body := self._unfinished.join(reply_to, piece, now)) is None:
                return
            request = _admit(route, verb, sender, token, headers, body)
            if isinstance(route, Command) and not (
                route.prepare and route.needs_preparing(request.body)
            ):
                self._deliver(PrincipalCommand(verb, request, reply_to))
            elif reply_to:
                self._start(route, PrincipalCommand(verb, request, reply_to))
        except BidproofError as error:
            log.debug("request_refused", principal=name, verb=verb, code=error.code)
            if answers:
                await self._bus.publish_in_parts(reply_to, Refusal.of(error).to_json())

    def _read(self, name: str, wanted: str) -> bytes:
        if not (read := _READ.fullmatch(wanted)):
            return b""
        inbox = own_inbox(name, read[1])
        return self._unfinished.read(inbox, int(read[2]), int(read[3]), time.monotonic())

    def _token(self, route: Command[S] | Query[S], verb: str, message: Msg) -> Token:
        secret = (message.headers or {}).get(TOKEN_HEADER, "")
        state, service = self._reader.state, self._service.name
        token = resolve(
            state, secret, time.time(), service=service, consultation=route.consultation
        )
        if token.once != (verb == "redeem_token"):
            raise Unauthorized("a login link is good for logging in, and nothing else is")
        return token

    def _start(self, route: Command[S] | Query[S], called: PrincipalCommand) -> None:
        name = called.request.sender.name
        if self._open_queries[name] >= _QUERIES_PER_PRINCIPAL:
            raise Unavailable(
                f"the limit is {_QUERIES_PER_PRINCIPAL} queries at once; slow down",
                reason="slow_down",
            )
        self._open_queries[name] += 1
        task = self._spawn(self._respond(self._carry_out(route, called), called.reply_to))
        task.add_done_callback(lambda _: self._open_queries.subtract([name]))

    async def _carry_out(
        self, route: Command[S] | Query[S], called: PrincipalCommand
    ) -> Message | None:
        if isinstance(route, Query):
            return await route.answer(self._reader, called.request)
        assert route.prepare
        called.request.prepared = await route.prepare(self._reader, called.request)
        self._deliver(called)
        return None

    async def _respond(self, answering: Awaitable[Message | None], reply_to: str) -> None:
        try:
            reply = await answering
            body = reply.to_json() if reply else None
        except BidproofError as error:
            body = Refusal.of(error).to_json()
        except Exception as error:
            log.error("query_failed", service=self._service.name, error=origin(error))
            body = Refusal.of(self._explained(error)).to_json()
        if body is not None:
            await self.reply(reply_to, body)

    def _explained(self, error: Exception) -> BidproofError:
        text = f"the {self._service.name} could not answer, with {named(error)}; see its log"
        if isinstance(error, asyncpg.DataError):
            return Invalid(text)
        return Unavailable(text) if is_outage(error) else ServiceError(text)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._answering.add(task)
        task.add_done_callback(self._answering.discard)
        return task

    async def _on_question(self, message: Msg) -> None:
        question = decode(message.data)
        if answer := self._service.rules.questions.get(type(question)):
            reply = answer(self._reader.state, time.time(), question)
            await self._bus.publish_in_parts(message.reply, reply.to_json())
        else:
            self._spawn(self._respond(self._look_up(question, message.reply), message.reply))

    async def _look_up(self, question: Message, reply_to: str) -> Message | None:
        if isinstance(question, AskCondition):
            return await diagnostics.condition(self._reader, self._vitals)
        if isinstance(question, WhatIsSetAside):
            return await diagnostics.stuck_attempts(self._reader, self._service.name)
        if isinstance(question, Flush):
            return await diagnostics.flush(self._reader, question.before)
        if isinstance(question, ReplaySetAside):
            original = await diagnostics.as_it_came(self._reader, self._service, question.id)
            self._deliver(Replayed(question.id, original, reply_to))
            return None
        return await self._service.lookups[type(question)](self._reader, question)


def _admit(
    route: Command[S] | Query[S],
    verb: str,
    sender: Principal,
    token: Token | None,
    headers: dict[str, str],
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
        signature = headers.get(SIGNATURE_HEADER, "")
        check_signature(sender.public_key, body, signature)
    return Request(sender, route.model.from_json(body or b"{}"), body, signature, token)
