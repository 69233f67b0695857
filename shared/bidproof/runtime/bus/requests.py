"""Where requests come in to the active replica, from principals and from other services."""

import time
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Generic

import structlog
from nats.aio.msg import Msg

from bidproof.errors import BidproofError
from bidproof.protocol import subjects
from bidproof.protocol.base import Message
from bidproof.protocol.replies import Refusal
from bidproof.protocol.tokens import GATEWAY
from bidproof.runtime.bus.answering import Answering, Route, own_inbox
from bidproof.runtime.bus.query_group import Membership, QueryGroup
from bidproof.runtime.core.engine import Arrival, PrincipalCommand, Replayed
from bidproof.runtime.core.messages import (
    AskCondition,
    Flush,
    Internal,
    ReplaySetAside,
    WhatIsSetAside,
    decode,
)
from bidproof.runtime.core.step import Command, S
from bidproof.runtime.definition import Reader, Service
from bidproof.runtime.health import diagnostics
from bidproof.runtime.health.metrics import Vitals
from bidproof.transport.bus import READ_HEADER, Bus

_MOST_FROM_UNKNOWN_SENDERS = 64

log = structlog.get_logger()


async def refuse_all(service: Service[S], bus: Bus, error: BidproofError) -> None:
    """Answer people, and the other services, with an error. Agents wait, as in an outage."""
    refusal = Refusal.of(error).to_json()

    async def on_question(message: Msg) -> None:
        await bus.publish_in_parts(message.reply, refusal)

    async def on_request(message: Msg) -> None:
        if reply_to := own_inbox(message.subject.split(".")[-2], message.reply):
            await bus.publish_in_parts(reply_to, refusal)

    await bus.subscribe(subjects.internal("question", service.name), on_question)
    routes: dict[str, Route] = {**service.rules.commands, **service.queries}
    for verb, route in routes.items():
        if "agent" not in route.roles:
            await bus.subscribe(subjects.said_by("*", verb), on_request)


class Requests(Answering, Generic[S]):
    def __init__(
        self,
        service: Service[S],
        reader: Reader[S],
        vitals: Vitals,
        deliver: Callable[[Arrival], None],
    ) -> None:
        super().__init__(reader, vitals)
        self._service = service
        self._reader = reader
        self._deliver = deliver
        self._routes: dict[str, Route] = {**service.rules.commands, **service.queries}
        # From principals so new that the ledger's word of them is still on its way.
        self._from_unknown_senders: deque[Msg] = deque(maxlen=_MOST_FROM_UNKNOWN_SENDERS)
        own = Membership(reader.bus, service.shared_queries, self._on_request, vitals)
        self.group = QueryGroup(reader.bus, service.name, reader.storage.connection.backend, own)

    async def open(self) -> None:
        for verb in self._routes.keys() - self._service.shared_queries.keys():
            await self._bus.subscribe(subjects.said_by("*", verb), self._on_request)
        await self._bus.subscribe(
            subjects.internal("question", self._service.name), self._on_question
        )
        await self.group.open()

    async def retry_unknown_senders(self) -> None:
        for _ in range(len(self._from_unknown_senders)):
            await self._on_request(self._from_unknown_senders.popleft())

    async def _on_request(self, message: Msg) -> None:
        *_, name, verb = message.subject.split(".")
        state = self._reader.state
        if name != GATEWAY and name not in state.principals:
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
            token = self._token(state.tokens, route, verb, message) if name == GATEWAY else None
            sender = state.principals[token.principal if token else name]
            if not (request := self._admit(route, verb, sender, token, message, reply_to)):
                return
            called = PrincipalCommand(verb, request, reply_to)
            if isinstance(route, Command) and not (
                route.prepare and route.needs_preparing(request.body)
            ):
                self._deliver(called)
            elif reply_to:
                self._start(sender.name, partial(self._carry_out, route, called), reply_to)
        except BidproofError as error:
            log.debug("request_refused", principal=name, verb=verb, code=error.code)
            if answers:
                await self._refuse(reply_to, error)

    async def _carry_out(self, route: Route, called: PrincipalCommand) -> Message | None:
        if not isinstance(route, Command):
            self._vitals.note_query(called.verb)
            return await route.answer(self._reader, called.request)
        assert route.prepare
        called.request.prepared = await route.prepare(self._reader, called.request)
        self._deliver(called)
        return None

    async def _on_question(self, message: Msg) -> None:
        question = decode(message.data)
        if answer := self._service.rules.questions.get(type(question)):
            reply = answer(self._reader.state, time.time(), question)
            await self._bus.publish_in_parts(message.reply, reply.to_json())
        else:
            look_up = partial(self._look_up, question, message.reply)
            self._spawn(self._respond(look_up, message.reply))

    async def _look_up(self, question: Internal, reply_to: str) -> Message | None:
        if isinstance(question, AskCondition):
            return await diagnostics.condition(self._reader, self._vitals, self.group.problems())
        if isinstance(question, WhatIsSetAside):
            return await diagnostics.stuck_attempts(self._reader, self._service.name)
        if isinstance(question, Flush):
            return await diagnostics.flush(self._reader, question.before)
        if isinstance(question, ReplaySetAside):
            original = await diagnostics.as_it_came(self._reader, self._service, question.id)
            self._deliver(Replayed(question.id, original, reply_to))
            return None
        return await self._service.lookups[type(question)](self._reader, question)
