"""How an agent is written: its handlers, reviewers and bidders, and its consultant."""

import sys
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, overload

from bidproof.agent.job import Job
from bidproof.decisions.consultation import Consultation
from bidproof.errors import Invalid
from bidproof.protocol.work import Announcement, Offer, Quote

F = TypeVar("F", bound=Callable[..., Any])

DEFAULT_SLOTS = 4
DEFAULT_CONSULTING_SECONDS = 600
_NO_LIMIT = 100_000

Handler = Callable[[Job], Any]
Bidder = Callable[[Announcement], Any]
WaitTurn = Callable[[Job], Awaitable[None]]


@dataclass(frozen=True)
class SealedBid:
    """What a bidder returns to name both a `price`, in credits, and the `seconds` it expects."""

    price: int
    seconds: float = 0


@dataclass(frozen=True)
class Skill:
    handler: Handler
    quote: Quote
    wait_turn: WaitTurn | None = None
    version: str | None = None
    # What the executor knows of the file or table that it loaded the handler from.
    source: Any = None


@dataclass(frozen=True)
class Advice:
    """What a consultant returns to reply with `text`, and also ask people the `fact_requests`."""

    text: str
    fact_requests: Sequence[str] = ()


@dataclass(frozen=True)
class Consultant:
    advise: Callable[[Consultation], Any]
    timeout: float


class Agent:
    """The functions that one agent offers to the market. A task can run these, and nothing else.

        agent = Agent()

        @agent.handler("word_count", price=1)
        def word_count(job: Job) -> int:
            return len(job.input["text"].split())

    `slots` is how many jobs it runs at once. Start it with `bidproof agent`, or with
    `bidproof_executor.serve`.
    """

    def __init__(self, *, slots: int = DEFAULT_SLOTS) -> None:
        self.slots = slots
        self.skills: dict[str, Skill] = {}
        self.reviewers: dict[str, Skill] = {}
        self.bidders: dict[str, Bidder] = {}
        self.consulting: Consultant | None = None

    def handler(
        self,
        capability: str,
        *,
        price: int = 1,
        seconds: float = 0,
        slots: int | None = None,
        version: str | None = None,
        wait_turn: WaitTurn | None = None,
        input_fields: Sequence[str] = (),
    ) -> Callable[[F], F]:
        """Decorate the function that does the tasks of a capability, and recomputes others' work.

        It is a `def` or `async def` that takes a `Job`, and returns JSON or a pydantic model.

        - `price` is the credits that it asks for one run.
        - `seconds` is how long a run is expected to take. Auctions weigh it with the price.
        - `slots` is the most jobs of this capability at once, within the agent's own `slots`.
        - `version` is what its reputation is kept under. By default that is its build, which
          changes with its code and the files that it reads. A new `version` is also a new build.
        - `wait_turn` is awaited with the job before each run, outside the task's timeout. It is the
          place for a rate limit.
        - `input_fields` are those that every input must have. A table that lacks one of these
          columns is refused before any work.

        Raises `Invalid` if an option has a bad value, or the capability already has a handler.
        """
        quote = self._quote(
            capability, slots, input_fields, price=price, seconds=seconds, version=version
        )
        return _adding(self.skills, "handler", capability, quote, wait_turn, version)

    def reviewer(
        self,
        capability: str,
        *,
        price: int = 1,
        slots: int | None = None,
        version: str | None = None,
        wait_turn: WaitTurn | None = None,
        input_fields: Sequence[str] = (),
    ) -> Callable[[F], F]:
        """Decorate the function that judges other agents' results for a capability.

        It takes a `Job`, finds the output in `job.result`, and returns a `Review` or a bool. The
        options are those of `handler`.

        Raises `Invalid` if an option has a bad value, or the capability already has a reviewer.
        """
        quote = self._quote(
            capability, slots, input_fields, price=None, review_price=price, version=version
        )
        return _adding(self.reviewers, "reviewer", capability, quote, wait_turn, version)

    def bidder(self, capability: str) -> Callable[[F], F]:
        """Decorate a function that prices each task, in place of the handler's fixed `price`.

        It takes an `Announcement`, and returns credits, a `SealedBid`, or None to pass. The
        capability needs a handler too.
        """

        def register(function: F) -> F:
            self.bidders[capability] = function
            return function

        return register

    @overload
    def consultant(self, function: F, /) -> F: ...
    @overload
    def consultant(self, /, *, timeout: float = ...) -> Callable[[F], F]: ...
    def consultant(
        self, function: F | None = None, /, *, timeout: float = DEFAULT_CONSULTING_SECONDS
    ) -> F | Callable[[F], F]:
        """Decorate the function that advises people on their decisions.

        It takes a `Consultation`, and returns text or an `Advice` within `timeout` seconds. Write
        `@agent.consultant`, or `@agent.consultant(timeout=60)`.

        Raises `Invalid` if the agent already has a consultant, or `timeout` is not above 0.
        """
        if not timeout > 0:
            raise Invalid(f"a consultant's timeout is a number of seconds above 0, not {timeout}")

        def register(advise: F) -> F:
            if not callable(advise):
                raise Invalid("a consultant has no capability: write @agent.consultant alone")
            if self.consulting:
                raise Invalid("this agent already has a consultant")
            self.consulting = Consultant(advise, timeout)
            return advise

        return register if function is None else register(function)

    @property
    def quotes(self) -> dict[str, Quote]:
        """Its prices and other terms, for each capability that it handles or reviews."""
        quotes = {name: reviewer.quote for name, reviewer in self.reviewers.items()}
        for name, skill in self.skills.items():
            review_price = quotes[name].review_price if name in quotes else None
            terms = {"review_price": review_price, "ask": name in self.bidders}
            quotes[name] = skill.quote.model_copy(update=terms)
        return quotes

    def _quote(
        self, capability: str, slots: int | None, input_fields: Sequence[str], **terms: Any
    ) -> Quote:
        # A lone name would otherwise be taken for its letters.
        terms["input_fields"] = [input_fields] if isinstance(input_fields, str) else [*input_fields]
        terms["slots"] = _NO_LIMIT if slots is None else slots
        if terms["version"] is None:
            del terms["version"]
        offer = {"process": "-", "slots": self.slots, "capabilities": {capability: terms}}
        return Offer.from_python(offer).capabilities[capability]


def _adding(
    skills: dict[str, Skill],
    kind: str,
    capability: str,
    quote: Quote,
    wait_turn: WaitTurn | None,
    version: str | None,
) -> Callable[[F], F]:
    def register(function: F) -> F:
        if capability in skills and not _is_typed_in(function):
            raise Invalid(f"this agent already has a {kind} for {capability}")
        skills[capability] = Skill(function, quote, wait_turn, version)
        return function

    return register


def _is_typed_in(function: object) -> bool:
    """In a notebook or at a prompt, a second definition is an edit. In a file it is a mistake."""
    is_interactive = not hasattr(sys.modules["__main__"], "__file__")
    return is_interactive and getattr(function, "__module__", None) == "__main__"
