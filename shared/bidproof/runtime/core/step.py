"""What a service's rules look like: plain functions of state, time and a message."""

from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from random import Random
from typing import Any, Generic, TypeVar

from bidproof.protocol import subjects
from bidproof.protocol.base import Message
from bidproof.protocol.principals import Principal, Role
from bidproof.protocol.tokens import Token
from bidproof.runtime.core.messages import Internal
from bidproof.runtime.core.spans import Sampler, Span
from bidproof.runtime.core.state import State

M = TypeVar("M", bound=Message)
S = TypeVar("S", bound=State)

AGENTS: frozenset[Role] = frozenset({"agent"})
REQUESTERS: frozenset[Role] = frozenset({"requester", "admin"})
ADMINS: frozenset[Role] = frozenset({"admin"})
EVERYONE: frozenset[Role] = AGENTS | REQUESTERS | {"arbiter"}


class Step:
    """The time and chance that rules may use, and what they want said once it is committed."""

    def __init__(self, now: float, random: Random, sampler: Sampler | None = None) -> None:
        self.now = now
        self.at = datetime.fromtimestamp(now, UTC)
        self.random = random
        self.sampler = sampler  # None unless this service exports traces
        self.spans: list[Span] = []
        self.sent: defaultdict[str, list[Internal]] = defaultdict(list)
        self.published: list[tuple[str, bytes]] = []
        self.packed: defaultdict[str, list[bytes]] = defaultdict(list)
        self.counted: Counter[str] = Counter()
        # By metric, capability and further labels.
        self.measured: Counter[tuple[str, ...]] = Counter()
        self.timed: list[tuple[str, float]] = []
        self.logged: list[tuple[str, str, dict[str, Any]]] = []

    def send(self, service: str, message: Internal) -> None:
        """To another service: it takes effect there once, and in order."""
        self.sent[service].append(message)

    def tell(self, principal: str, kind: str, body: bytes) -> None:
        """To a principal, who may miss it."""
        self.publish(subjects.told_to(principal, kind), body)

    def tell_packed(self, principal: str, kind: str, body: bytes) -> None:
        """As one of the `work` of a message that holds several."""
        self.packed[subjects.told_to(principal, kind)].append(body)

    def publish(self, subject: str, body: bytes) -> None:
        self.published.append((subject, body))

    def log(self, level: str, event: str, **fields: Any) -> None:
        self.logged.append((level, event, fields))

    def new_id(self) -> str:
        return f"{self.random.getrandbits(96):024x}"

    def new_span_id(self) -> str:
        return f"{self.random.getrandbits(64):016x}"


@dataclass(slots=True)
class Request(Generic[M]):
    """What a principal said. `sender` comes from the subject, never from the body."""

    sender: Principal
    body: M
    raw: bytes = b""
    signature: str = ""
    # What it came with, if it came through the gateway.
    token: Token | None = None
    # What the command's `prepare` returned.
    prepared: Any = None

    @property
    def scope(self) -> str | None:
        """The one decision that a consultation credential is good for."""
        return self.token.decision if self.token else None


@dataclass(frozen=True)
class Command(Generic[S]):
    """A verb that changes state. Its rule refuses by raising, before it has changed anything."""

    model: type[Message]
    rule: Callable[[S, Step, Request[Any]], Message | None]
    roles: frozenset[Role]
    signed: bool = False
    # Another service answers this verb, so this one never refuses aloud.
    silent: bool = False
    # Open to a consultation credential, whatever `roles` says.
    consultation: bool = False
    # Finds out, before the command takes its turn, what only another service knows.
    prepare: Callable[[Any, Request[Any]], Awaitable[Any]] | None = None
    # Which bodies need that. The others take their turn at once.
    needs_preparing: Callable[[Any], bool] = lambda body: True


def _nothing(state: State, step: Step) -> None:
    pass


@dataclass(frozen=True)
class Rules(Generic[S]):
    commands: Mapping[str, Command[S]]
    # From other services, by the message's type.
    messages: Mapping[type[Internal], Callable[[S, Step, Any], None]]
    # What other services may ask about this one's memory. These change nothing.
    questions: Mapping[type[Internal], Callable[[S, float, Any], Message]] = field(
        default_factory=dict
    )
    # At start, and after a time in which the service could not have heard anyone.
    on_resume: Callable[[S, Step], None] = _nothing
    # At each pulse, and so while the bus works. Only here may time run out on an agent.
    on_tick: Callable[[S, Step], None] = _nothing
    after_batch: Callable[[S, Step], None] = _nothing
