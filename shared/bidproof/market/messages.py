"""What services say to each other. Each is stored in an outbox, so fields may only be added."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Literal

import msgspec
from msgspec import Raw, field
from pydantic import Field
from pydantic_core import from_json

from bidproof.protocol.base import Message
from bidproof.protocol.compare import Compare
from bidproof.protocol.fields import LEAST_SHARE, ContestedField, share_agreed
from bidproof.protocol.files import FileRef
from bidproof.protocol.schemas import Schema
from bidproof.protocol.tasks import DEFAULT_VERIFY, FailureClass, Verify
from bidproof.protocol.views import Reason, Reliability, TaskError
from bidproof.protocol.work import Lineage, RunProgress
from bidproof.runtime.core.codec import Struct
from bidproof.runtime.core.messages import Internal


def scope_of(capability: str, requester: str) -> str:
    """What is learned of agents is kept apart for each requester and capability."""
    return f"{capability}/{requester}"


class Earlier(Struct, frozen=True):
    """What a task takes over from the one that it replaces."""

    # Owners, in order. The draw goes on from these.
    drawn: list[str]
    answered: list[str]  # agents whose answers have been learned from
    paid: list[str]  # agents that are not paid again for a reused answer


class Trace(Struct, frozen=True):
    """A task's own span, under which the services put theirs. No agent is told of it."""

    id: str
    span: str
    parent: str | None
    began_at: float
    has_ended: bool = False


class Brief(Struct, frozen=True, kw_only=True):
    """An `Announcement` but for its auction. The input stays the JSON that the ledger stores."""

    requester: str
    task: str
    round: int
    capability: str
    input: Raw
    input_hash: str
    input_omitted: bool = False
    files: dict[str, FileRef] = field(default_factory=dict)
    output_schema: Schema | None = None
    parent: str | None = None
    objective: str | None = None
    min_score: float = 0
    max_price: int | None = None
    timeout: float
    row: str | None = None
    fresh: str | None = None


class Order(Internal, frozen=True):
    """Ledger to auctioneer: find an agent to run this task."""

    number: int
    attempt: int  # grows with each order for the task, and dates the replies
    brief: Brief
    submission: str  # the key that its use is counted under
    needs: list[Lineage] = field(default_factory=list)
    verify: Verify = DEFAULT_VERIFY
    pool: str | None = None
    agent: str | None = None
    reference: str | None = None
    priority: int = 0
    not_before: float = 0
    last_failure: str = ""
    is_last_round: bool = False
    alone: bool = False  # it is suspected of killing processes
    credits: int | None = None  # reserved for the round, if there is a budget
    runs: int | None = None  # reserved for the round, if runs are limited
    feedback: list[str] = field(default_factory=list)
    earlier: Earlier | None = None
    trace: Trace | None = None
    barred: list[str] = field(default_factory=list)  # owners that may not execute it
    # Owners that get this round if one of them can take it.
    favoured: list[str] = field(default_factory=list)
    # Agents that gave it back. Each is a last resort, and not before its time.
    gave_back: dict[str, float] = field(default_factory=dict, name="shunned")  # its stored name
    # Agents that said they can never do it, and why.
    unable: dict[str, TaskError] = field(default_factory=dict)

    @property
    def scope(self) -> str:
        return scope_of(self.brief.capability, self.brief.requester)

    @property
    def audience(self) -> tuple[str | None, str | None]:
        """Equal for orders that the same agents may see."""
        return self.pool, self.reference

    def is_repeat(self, answer: "SignedAnswer") -> bool:
        """Whether it is an answer that the market has learned from before."""
        return answer.reused and self.earlier is not None and answer.agent in self.earlier.answered


class SignedAnswer(Struct, frozen=True, kw_only=True, dict=True):
    """A result or a verdict exactly as it came, with what the receiving service knew of it."""

    work: str
    kind: Literal["result", "verdict", "review", "decision", "assembly"]
    agent: str
    owner: str
    family: str | None = None
    version: str
    build: str | None = None
    reused: bool = False
    round: int
    price: int
    result_hash: str
    output_bytes: int | None = None  # in canonical form, however it was spelled
    files: dict[str, FileRef] = field(default_factory=dict)
    body: str
    signature: str

    @cached_property
    def output(self) -> Any:
        return from_json(self.body)["output"]

    @property
    def is_from_agent(self) -> bool:
        return self.kind not in ("decision", "assembly")


class ScoredBid(Struct, frozen=True):
    agent: str
    price: int
    seconds: float
    score: float
    reputation: float
    expected_cost: float
    sealed: bool


class Reply(Internal, frozen=True):
    """About one attempt at a task. The ledger ignores it if the task has moved on."""

    number: int
    attempt: int


class Awarded(Reply, frozen=True):
    """Auctioneer to ledger."""

    work: str
    bidders: int
    bids: list[ScoredBid]  # the winner first
    is_spare: bool = False  # beside a run that is late; the first result counts

    @property
    def can_wait(self) -> bool:
        return True


class WantsSpare(Reply, frozen=True):
    """Auctioneer to ledger: reserve one more run beside a late one, if the limits have room."""


class Delivered(Reply, frozen=True):
    """Auctioneer to ledger: the holder's result is well formed and properly signed."""

    result: SignedAnswer


class Abandoned(Reply, frozen=True):
    """Auctioneer to ledger: the run ended without a result."""

    agent: str
    failure_class: FailureClass
    message: str
    retry_after: float | None = None
    crashed: bool = False  # the agent's process went down with it
    cannot_do: bool = False


class Recall(Internal, frozen=True):
    """Ledger to auctioneer: return this task unless an agent holds it already."""

    number: int


class Returned(Reply, frozen=True):
    """Auctioneer to ledger: it was recalled, or its round would cost more than is reserved."""

    credits: int = 0


class Unwinnable(Reply, frozen=True):
    """Auctioneer to ledger: no agent can ever have this task."""

    message: str
    failure_class: FailureClass = "policy_rejection"


class PricesChanged(Internal, frozen=True):
    """Auctioneer to ledger: a round may now cost less than one that was returned."""


class NeedsMore(Reply, frozen=True):
    """Verifier to ledger: the checks cannot go on without this much more reserved."""

    credits: int
    runs: int


class Granted(Reply, frozen=True):
    """Ledger to whichever service asked."""

    credits: int
    runs: int


class AgentUse(msgspec.Struct, omit_defaults=True):
    owner: str
    runs: int = 0
    reused: int = 0  # answers for which a run was counted, though none was made
    not_run: int = 0  # failures for which one was counted, though none was made
    asked: int = 0  # credits for the runs, less those for the ones not made
    # The tokens and billionths of each run that has ended.
    reports: list[tuple[int, int | None]] = field(default_factory=list)
    builds: dict[str, str] = field(default_factory=dict)  # by capability


class Use(Struct, frozen=True):
    submission: str
    number: int | None  # the task, if it has runs reserved
    runs: int
    agents: dict[str, AgentUse] = field(default_factory=dict)
    # Tokens by owner, as sent before there were `agents`.
    claims: dict[str, list[int]] = field(default_factory=dict)
    tokens: int = 0  # what 0.1.0 sent in place of `claims`


class Used(Internal, frozen=True):
    """Auctioneer or verifier to ledger: the runs begun and the costs reported in one batch."""

    uses: list[Use]

    @property
    def can_wait(self) -> bool:
        """Not where a limit depends on it."""
        return not any(use.number for use in self.uses)


class Check(Internal, frozen=True):
    """Ledger to verifier: have this result checked."""

    order: Order
    result: SignedAnswer
    expected: Any = None
    seen: list[str] = field(default_factory=list)  # owners that may not verify it


class Recheck(Check, frozen=True, kw_only=True):
    """Ledger to verifier: weigh an accepted result again, as an agent behind it was caught."""

    others: list[SignedAnswer]


class Shown(Internal, frozen=True):
    """Verifier to ledger: this owner is shown a result, so its later answers are not blind."""

    number: int
    owner: str


class Caught(Internal, frozen=True, kw_only=True):
    """Verifier to ledger: this agent was trusted and is shown wrong, or its work proves hard."""

    agent: str
    capability: str
    # On whose task. 0.1.0 did not say.
    requester: str | None = None
    horizon: int  # how many of its latest results to check again
    was_wrong: bool = False


class Vote(Struct, frozen=True):
    work: str
    agent: str
    owner: str
    round: int
    price: int
    agrees: bool
    evidence: str | None = None  # given by a review, and only by one
    share: float = 0  # of the fields that it gave, if not all

    @classmethod
    def on(
        cls, output: Any, files: Mapping[str, FileRef], answer: SignedAnswer, compare: Compare
    ) -> "Vote":
        """An answer, held against a result."""
        has_files = answer.files == files
        agrees = has_files and compare.agree(output, answer.output)
        is_partial = compare.by_field and has_files and not agrees
        return cls(
            **{
                name: getattr(answer, name) for name in ("work", "agent", "owner", "round", "price")
            },
            agrees=agrees,
            share=share_agreed(compare, output, answer.output) if is_partial else 0,
        )

    @property
    def is_mostly_right(self) -> bool:
        return self.agrees or self.share > LEAST_SHARE


class Assembly(Struct, frozen=True):
    """A result that is put together from several answers."""

    output: Any
    files: dict[str, FileRef]
    executor: Vote  # how the executor's own answer compares with it
    meets_schema: bool = True
    contested: list[ContestedField] = field(default_factory=list)


class Outcome(Reply, frozen=True, kw_only=True):
    """Verifier to ledger: how a round ended."""

    status: Literal["accepted", "rejected", "disputed"]
    basis: str | None = None
    confidence: float | None = None
    winner: SignedAnswer | None = None  # the best answer, if not the result
    assembly: Assembly | None = None
    refuted: bool = False  # rejected by the votes, not by a tie or a lack of them
    failure_class: FailureClass = "verification_rejected"
    message: str = ""
    rule: int = 1  # the version of the voting rule
    votes: list[Vote]
    earlier: list[Vote] = field(default_factory=list)  # rejected results with no vote
    verdicts: list[SignedAnswer]  # those that were given in this round
    favoured: list[str] = field(default_factory=list)  # for the next round's order
    unable: dict[str, TaskError] = field(default_factory=dict)  # for that order too


class Closed(Internal, frozen=True):
    """Ledger to auctioneer or verifier: stop all work on this task, and forget it."""

    number: int
    accepted: bool | None = None  # how its result was judged, if it was


class Reputation(Internal, frozen=True):
    """Verifier to auctioneer: how an agent's latest results were judged, and its reliability."""

    agent: str
    capability: str
    # For whose tasks. 0.1.0 did not say.
    requester: str | None = None
    judged: list[bool] = field(default_factory=list)  # true for each one accepted
    withdrawn: int = 0  # from the ledger: accepted results that were corrected
    reliability: Reliability | None = None  # unknown while the agent is away


class ResultsSoFar(Internal, frozen=True):
    """Written by the verifier's migration 007, which hands its counts to the auctioneer."""

    key: str
    accepted: int
    rejected: int
    lately_accepted: float
    lately_rejected: float


class WhyWaiting(Internal, frozen=True):
    """Asked by the ledger."""

    numbers: list[int]


class Reasons(Message):
    reasons: dict[int, Reason]
    progress: dict[int, RunProgress] = Field(default_factory=dict)


class WhatIsHeld(Internal, frozen=True):
    """Asked by the ledger, before it lets an agent fetch anything."""

    agent: str
    work: str


class Held(Message):
    number: int | None
    reviewing: bool = False


class WhichWereUploaded(Internal, frozen=True):
    """Asked of the ledger, before a verdict that names files may count."""

    agent: str
    hashes: list[str]


class Uploads(Message):
    files: list[FileRef]
