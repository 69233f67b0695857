"""What the log says of a task. Content appears only as salted hashes, as a label can be guessed."""

from datetime import datetime
from hashlib import sha256
from typing import Any

from pydantic import ConfigDict, Field
from pydantic_core import to_json

from bidproof.protocol.approvals import Approval
from bidproof.protocol.base import Message

TASK_KINDS = ("outcome", "correction", "audit")


class WinningBid(Message):
    model_config = ConfigDict(extra="forbid", strict=True)

    agent: str
    price: int
    expected_cost: float
    bidders: int


class Citation(Message):
    """What gave a task its result: a batch's review, or a frozen row of one of its attempts."""

    submission: str
    place: int = Field(description="Among the reviews, or the attempt's rows")
    reviewer: str | None = None
    attempt: int | None = None


class TaskEntry(Message):
    kind: str
    at: datetime
    requester: str
    task: str
    revision: int
    status: str
    basis: str | None = None
    confidence: float | None = None
    failure_class: str | None = None
    bid: WinningBid | None = None
    result: str | None = Field(None, description="The work id of the accepted answer")
    votes: list[str] = Field(default_factory=list, description="The work ids counted, as drawn")
    rule: int = Field(1, description="The version of the voting rule that counted them")
    earned: dict[str, int] = Field(default_factory=dict, description="Over all revisions so far")
    answers: tuple[int, int] = Field(description="The places of its answers: from, and up to")
    terms_hash: str
    input_hash: str
    output_hash: str | None = None
    answers_hash: str
    cites: Citation | None = None
    approval: Approval | None = None


class SignedRecord(Message):
    """An answer exactly as it came, and who the registry said its signer was."""

    model_config = ConfigDict(extra="forbid", strict=True)

    kind: str
    agent: str
    owner: str
    public_key: str
    price: int
    signature: str
    body: str


def salted(salt: str, what: str, content: bytes) -> str:
    return sha256(f"bidproof/v1/{what}\n{salt}\n".encode() + content).hexdigest()


def chained(salt: str, so_far: str, answer: Any, public_key: str, body: bytes) -> str:
    """Extend the hash of a task's answers, which starts empty."""
    facts = [so_far, answer.kind, answer.agent, answer.owner, public_key, answer.price]
    return salted(salt, "answer", to_json([*facts, answer.signature]) + body)
