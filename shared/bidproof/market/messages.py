"""What services say to each other. Each is stored in an outbox, so fields may only be added."""

from collections.abc import Mapping
from functools import cached_property
from operator import not_
from typing import Any, Literal

from pydantic import ConfigDict, Field
from pydantic_core import from_json

from bidproof.protocol.base import Message
from bidproof.protocol.compare import Compare
from bidproof.protocol.fields import LEAST_SHARE, ContestedField, share_agreed
from bidproof.protocol.files import FileRef
from bidproof.protocol.tasks import DEFAULT_VERIFY, FailureClass, Verify
from bidproof.protocol.views import Reason, Reliability, TaskError
from bidproof.protocol.work import Brief, Lineage, RunProgress
from bidproof.runtime.core.messages import (
    Internal,
)


def scope_of(capability: str, requester: str) -> str:
    """What is learned of agents is kept apart for each requester and capability."""
    return f"{capability}/{requester}"


class Earlier(Message):
    """What a task takes over from the one that it replaces."""

    drawn: list[str] = Field(description="Owners, in order. The draw goes on from these")
    answered: list[str] = Field(description="Agents whose answers have been learned from")
    paid: list[str] = Field(description="Agents that are not paid again for a reused answer")


class Order(Internal):
    """Ledger to auctioneer: find an agent to run this task."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    number: int
    attempt: int = Field(description="Grows with each order for the task, and dates the replies")
    brief: Brief
    submission: str = Field(description="The key that its use is counted under")
    needs: list[Lineage] = Field(default_factory=list)
    verify: Verify = Field(default_factory=lambda: DEFAULT_VERIFY)
    pool: str | None = None
    agent: str | None = None
    reference: str | None = None
    priority: int = 0
    not_before: float = 0
    last_failure: str = ""
    is_last_round: bool = False
    alone: bool = Field(False, description="It is suspected of killing processes")
    credits: int | None = Field(None, description="Reserved for the round, if there is a budget")
    runs: int | None = Field(None, description="Reserved for the round, if runs are limited")
    feedback: list[str] = Field(default_factory=list)
    earlier: Earlier | None = None
    barred: list[str] = Field(default_factory=list, description="Owners that may not execute it")
    favoured: list[str] = Field(
        default_factory=list, description="Owners that get this round if one of them can take it"
    )
    gave_back: dict[str, float] = Field(
        default_factory=dict,
        alias="shunned",  # its stored name
        description="Agents that gave it back. Each is a last resort, and not before its time",
    )
    unable: dict[str, TaskError] = Field(
        default_factory=dict, description="Agents that said they can never do it, and why"
    )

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


class SignedAnswer(Message):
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
    output_bytes: int | None = Field(None, description="In canonical form, however it was spelled")
    files: dict[str, FileRef] = Field(default_factory=dict)
    body: str
    signature: str

    @cached_property
    def output(self) -> Any:
        return from_json(self.body)["output"]

    @property
    def is_from_agent(self) -> bool:
        return self.kind not in ("decision", "assembly")


class ScoredBid(Message):
    agent: str
    price: int
    seconds: float
    score: float
    reputation: float
    expected_cost: float
    sealed: bool


class Reply(Internal):
    """About one attempt at a task. The ledger ignores it if the task has moved on."""

    number: int
    attempt: int


class Awarded(Reply):
    """Auctioneer to ledger."""

    work: str
    bidders: int
    bids: list[ScoredBid] = Field(description="The winner first")
    is_spare: bool = Field(False, description="Beside a run that is late; the first result counts")


class WantsSpare(Reply):
    """Auctioneer to ledger: reserve one more run beside a late one, if the limits have room."""


class Delivered(Reply):
    """Auctioneer to ledger: the holder's result is well formed and properly signed."""

    result: SignedAnswer


class Abandoned(Reply):
    """Auctioneer to ledger: the run ended without a result."""

    agent: str
    failure_class: FailureClass
    message: str
    retry_after: float | None = None
    crashed: bool = Field(False, description="The agent's process went down with it")
    cannot_do: bool = False


class Recall(Internal):
    """Ledger to auctioneer: return this task unless an agent holds it already."""

    number: int


class Returned(Reply):
    """Auctioneer to ledger: it was recalled, or its round would cost more than is reserved."""

    credits: int = 0


class Unwinnable(Reply):
    """Auctioneer to ledger: no agent can ever have this task."""

    message: str
    failure_class: FailureClass = "policy_rejection"


class PricesChanged(Internal):
    """Auctioneer to ledger: a round may now cost less than one that was returned."""


class NeedsMore(Reply):
    """Verifier to ledger: the checks cannot go on without this much more reserved."""

    credits: int
    runs: int


class Granted(Reply):
    """Ledger to whichever service asked."""

    credits: int
    runs: int


class AgentUse(Message):
    owner: str
    runs: int = 0
    reused: int = Field(0, description="Answers for which a run was counted, though none was made")
    not_run: int = Field(0, description="Failures for which one was counted, though none was made")
    asked: int = Field(0, description="Credits for the runs, less those for the ones not made")
    reports: list[tuple[int, int | None]] = Field(
        default_factory=list, description="The tokens and billionths of each run that has ended"
    )
    builds: dict[str, str] = Field(default_factory=dict, description="By capability")


class Use(Message):
    submission: str
    number: int | None = Field(description="The task, if it has runs reserved")
    runs: int
    agents: dict[str, AgentUse] = Field(default_factory=dict)
    claims: dict[str, list[int]] = Field(
        default_factory=dict, description="Tokens by owner, as sent before there were `agents`"
    )
    tokens: int = Field(0, description="What 0.1.0 sent in place of `claims`")


class Used(Internal):
    """Auctioneer or verifier to ledger: the runs begun and the costs reported in one batch."""

    uses: list[Use]


class Check(Internal):
    """Ledger to verifier: have this result checked."""

    order: Order
    result: SignedAnswer
    expected: Any = None
    seen: list[str] = Field(default_factory=list, description="Owners that may not verify it")


class Recheck(Check):
    """Ledger to verifier: weigh an accepted result again, as an agent behind it was caught."""

    others: list[SignedAnswer]


class Shown(Internal):
    """Verifier to ledger: this owner is shown a result, so its later answers are not blind."""

    number: int
    owner: str


class Caught(Internal):
    """Verifier to ledger: this agent was trusted and is shown wrong, or its work proves hard."""

    agent: str
    capability: str
    requester: str | None = Field(None, description="On whose task. 0.1.0 did not say")
    horizon: int = Field(description="How many of its latest results to check again")
    was_wrong: bool = False


class Vote(Message):
    work: str
    agent: str
    owner: str
    round: int
    price: int
    agrees: bool
    evidence: str | None = Field(None, description="Given by a review, and only by one")
    share: float = Field(0, exclude_if=not_, description="Of the fields that it gave, if not all")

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


class Assembly(Message):
    """A result that is put together from several answers."""

    output: Any
    files: dict[str, FileRef]
    executor: Vote = Field(description="How the executor's own answer compares with it")
    meets_schema: bool = True
    contested: list[ContestedField] = Field(default_factory=list)


class Outcome(Reply):
    """Verifier to ledger: how a round ended."""

    status: Literal["accepted", "rejected", "disputed"]
    basis: str | None = None
    confidence: float | None = None
    winner: SignedAnswer | None = Field(None, description="The best answer, if not the result")
    assembly: Assembly | None = None
    refuted: bool = Field(
        False, description="Rejected by the votes, not by a tie or a lack of them"
    )
    failure_class: FailureClass = "verification_rejected"
    message: str = ""
    rule: int = Field(1, description="The version of the voting rule")
    votes: list[Vote]
    earlier: list[Vote] = Field(default_factory=list, description="Rejected results with no vote")
    verdicts: list[SignedAnswer] = Field(description="Those that were given in this round")
    favoured: list[str] = Field(default_factory=list, description="For the next round's order")
    unable: dict[str, TaskError] = Field(default_factory=dict, description="For that order too")


class Closed(Internal):
    """Ledger to auctioneer or verifier: stop all work on this task, and forget it."""

    number: int
    accepted: bool | None = Field(None, description="How its result was judged, if it was")


class Reputation(Internal):
    """Verifier to auctioneer: how an agent's latest results were judged, and its reliability."""

    agent: str
    capability: str
    requester: str | None = Field(None, description="For whose tasks. 0.1.0 did not say")
    judged: list[bool] = Field(default_factory=list, description="True for each one accepted")
    withdrawn: int = Field(0, description="From the ledger: accepted results that were corrected")
    reliability: Reliability | None = Field(None, description="Unknown while the agent is away")


class ResultsSoFar(Internal):
    """Written by the verifier's migration 007, which hands its counts to the auctioneer."""

    key: str
    accepted: int
    rejected: int
    lately_accepted: float
    lately_rejected: float


class WhyWaiting(Internal):
    """Asked by the ledger."""

    numbers: list[int]


class Reasons(Message):
    reasons: dict[int, Reason]
    progress: dict[int, RunProgress] = Field(default_factory=dict)


class WhatIsHeld(Internal):
    """Asked by the ledger, before it lets an agent fetch anything."""

    agent: str
    work: str


class Held(Message):
    number: int | None
    reviewing: bool = False


class WhichWereUploaded(Internal):
    """Asked of the ledger, before a verdict that names files may count."""

    agent: str
    hashes: list[str]


class Uploads(Message):
    files: list[FileRef]
