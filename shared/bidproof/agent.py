"""How an agent is written: handlers by capability, and what they receive and may raise."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar, get_args

from bidproof.errors import BidproofError, Invalid
from bidproof.limits import MAX_SECONDS
from bidproof.tasks import FailureClass
from bidproof.work import Announcement, Need, Offer, Quote

F = TypeVar("F", bound=Callable[..., Any])

DEFAULT_SLOTS = 4


@dataclass(frozen=True, kw_only=True)
class Job:
    """One run of a handler. It looks the same whether the run executes or verifies."""

    input: Any
    needs: list[Need] = field(default_factory=list)
    id: str = ""
    requester: str = ""
    capability: str = ""
    round: int = 1
    agent: str = ""
    parent: str | None = None
    objective: str | None = None
    stopped: threading.Event = field(default_factory=threading.Event)


class Failure(BidproofError):
    """Raised by a handler to give its job back.

    With `retry_after`, in seconds, this costs the task no round and the agent no reputation.
    """

    def __init__(
        self,
        message: str = "",
        failure_class: FailureClass = "execution_error",
        *,
        retry_after: float | None = None,
    ) -> None:
        if failure_class not in get_args(FailureClass):
            raise ValueError(f"failure_class must be one of {', '.join(get_args(FailureClass))}")
        super().__init__(message)
        self.failure_class = failure_class
        self.retry_after = None if retry_after is None else min(max(retry_after, 0), MAX_SECONDS)


@dataclass(frozen=True)
class SealedBid:
    """What a bidder returns to name a time as well as a price."""

    price: int
    seconds: float = 0


Handler = Callable[[Job], Any]
Bidder = Callable[[Announcement], Any]


@dataclass(frozen=True)
class Skill:
    handler: Handler
    quote: Quote


class Agent:
    """The handlers that one agent may run. A task can choose among them, and nothing else."""

    def __init__(self, *, slots: int = DEFAULT_SLOTS) -> None:
        self.slots = slots
        self.skills: dict[str, Skill] = {}
        self.bidders: dict[str, Bidder] = {}

    def handler(
        self,
        capability: str,
        *,
        price: int = 1,
        seconds: float = 0,
        slots: int | None = None,
        version: str = "1",
    ) -> Callable[[F], F]:
        """Register a `def` or `async def` that takes a `Job` and returns JSON or a model."""
        terms = {"price": price, "seconds": seconds, "version": version}
        terms["slots"] = 100_000 if slots is None else slots
        offer = {"process": "-", "slots": self.slots, "capabilities": {capability: terms}}
        quote = Offer.from_python(offer).capabilities[capability]

        def register(function: F) -> F:
            if capability in self.skills:
                raise Invalid(f"this agent already has a handler for {capability}")
            self.skills[capability] = Skill(function, quote)
            return function

        return register

    def bidder(self, capability: str) -> Callable[[F], F]:
        """Price each task: return credits or a `SealedBid` for an announcement, or None to pass."""

        def register(function: F) -> F:
            self.bidders[capability] = function
            return function

        return register
