"""What the ledger, the decisions service and the verifier say to each other about disputes."""

from typing import Any, Literal

from pydantic import Field

from bidproof.market.messages import Order, SignedAnswer
from bidproof.protocol.base import Message
from bidproof.protocol.compare import Compare
from bidproof.protocol.fields import ContestedField
from bidproof.protocol.files import FileRef
from bidproof.protocol.schemas import Schema
from bidproof.runtime.core.messages import Internal


class Competitor(Message):
    """One of the answers that a person may choose, and all who gave it."""

    work: str
    agents: list[str]
    output: Any
    output_omitted: bool = Field(False, description="It is large: read it from the task")
    files: dict[str, FileRef] = Field(default_factory=dict)
    evidence: list[str] = Field(default_factory=list, description="What its reviewers said")


class Disputed(Internal):
    """Ledger to decisions: open a decision for this revision of a task."""

    number: int
    revision: int
    requester: str
    task: str
    submission: str | None
    capability: str
    input: Any
    input_omitted: bool
    file_names: list[str] = Field(default_factory=list, description="Of the task's own files")
    reason: str
    competitors: list[Competitor] = Field(description="The leading one first")
    has_leader: bool = Field(description="False if no answer is likelier than the next")
    confidence: float | None
    owners: list[str] = Field(description="Of the agents that executed or verified it")
    output_schema: Schema | None
    compare: Compare
    fields: list[ContestedField] = Field(default_factory=list, description="If only these are open")
    draft: Any = Field(None, description="With `fields`: the output that they belong in")


class Undisputed(Internal):
    """Ledger to decisions: the task was cancelled, failed or retried without the decision."""

    number: int
    revision: int


class Erased(Internal):
    """Ledger to decisions: the task was pruned, so erase its disputes up to this revision."""

    number: int
    revision: int


class Decided(Internal):
    """Decisions to ledger: settle the task, unless that revision is no longer disputed."""

    number: int
    revision: int
    decision: str
    by: str
    choice: Literal["result", "output", "retry", "fail", "known"] = Field(
        description="`known` is written only by the ledger's migration 016"
    )
    work: str | None = Field(None, description="For `result`: the competitor")
    output: Any = Field(None, description="For `output`: already checked against the schema")
    is_known_answer: bool = True


class Consulted(Internal):
    """Decisions to ledger: an agent of this owner is shown the answers, so it may not recompute."""

    number: int
    owner: str


class DecisionMade(Internal):
    """Decisions to ledger: put this in the log."""

    decision: str
    revision: int
    step: str = Field(description="`review` or `completion`")
    by: str
    content_hash: str = Field(description="Salted, of what was asked, answered and concluded")


class WhoWorkedOn(Internal):
    """Asked of the ledger. It is refused with `not_found` unless the caller may see the task."""

    caller: str
    task: str


class Workers(Message):
    requester: str
    task: str
    owners: list[str]
    submission: str | None = None


class Taught(Internal):
    """Ledger to verifier: a person has said what the right answer was."""

    order: Order
    answers: list[SignedAnswer]
    expected: Any
