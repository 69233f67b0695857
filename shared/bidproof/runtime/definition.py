"""What a service gives the runtime."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, cast

from bidproof.protocol import subjects
from bidproof.protocol.base import Message
from bidproof.protocol.principals import Role
from bidproof.runtime.config import Config
from bidproof.runtime.core.messages import Internal, encode
from bidproof.runtime.core.step import M, Request, Rules, S
from bidproof.runtime.postgres.connections import SILENCE_SECONDS
from bidproof.runtime.postgres.storage import Rows, Storage
from bidproof.transport.bus import Bus

_QUESTION_SECONDS = 2


@dataclass
class RowReader:
    """What a query may use on any replica: the committed rows, and the bus."""

    service: str
    storage: Rows
    bus: Bus
    config: Config

    async def fetch(self, query: str, *arguments: Any) -> list[Any]:
        async with self.storage.readers.acquire(timeout=SILENCE_SECONDS) as connection:
            return await connection.fetch(query, *arguments)

    async def ask(self, service: str, question: Internal, reply: type[M]) -> M:
        subject = subjects.internal("question", service)
        return await self.bus.ask(subject, encode(question), reply, _QUESTION_SECONDS)

    async def ask_active(self, question: Internal, reply: type[M]) -> M:
        """Have one of this service's `lookups` answered where the memory is."""
        subject = subjects.internal("question", self.service)
        # The active replica may have to wait for other services in its turn.
        return await self.bus.ask(subject, encode(question), reply, 5 * _QUESTION_SECONDS)


@dataclass
class Reader(RowReader, Generic[S]):
    """On the active replica, it may also read the state. It runs beside the batches."""

    storage: Storage
    state: S
    lookups: "Lookups[S]"
    # Set after each commit that changed a principal or dropped a token, for whoever waits to clear.
    registry_changed: asyncio.Event = field(default_factory=asyncio.Event)

    async def ask_active(self, question: Internal, reply: type[M]) -> M:
        return cast(M, await self.lookups[type(question)](self, question))


Lookups = Mapping[type[Internal], Callable[[Reader[S], Any], Awaitable[Message]]]


@dataclass(frozen=True)
class Query(Generic[S]):
    """A verb that needs no turn in a batch, but the active replica's memory."""

    model: type[Message]
    answer: Callable[[Reader[S], Request[Any]], Awaitable[Message]]
    roles: frozenset[Role]
    consultation: bool = False


@dataclass(frozen=True)
class SharedQuery:
    """A verb that needs no memory, and so goes to the standbys if there are any."""

    model: type[Message]
    answer: Callable[[RowReader, Request[Any]], Awaitable[Message]]
    roles: frozenset[Role]
    consultation: bool = False


@dataclass(frozen=True)
class Service(Generic[S]):
    name: str
    # The services that send to this one.
    peers: Sequence[str]
    new_state: Callable[[Config, str], S]
    rules: Rules[S]
    queries: Mapping[str, Query[S] | SharedQuery] = field(default_factory=dict)
    # What other services and standbys may ask that takes more than the rules to answer.
    lookups: Lookups[S] = field(default_factory=dict)
    # Reads the rows that a batch needs and that are not in memory.
    prefetch: (
        Callable[[Storage, S, Sequence[Internal | Request[Any]], float], Awaitable[None]] | None
    ) = None
    # Runs beside the batches while the replica is active. What it reports reaches the rules.
    background: Callable[[Reader[S], Callable[[Internal], None]], Awaitable[None]] | None = None

    @property
    def package(self) -> str:
        return f"bidproof_{self.name}"

    @property
    def shared_queries(self) -> dict[str, SharedQuery]:
        return {verb: q for verb, q in self.queries.items() if isinstance(q, SharedQuery)}
