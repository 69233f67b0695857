"""What the ledger, the decisions service and the verifier say to each other about disputes."""

from typing import Any, Literal

from msgspec import field

from bidproof.market.messages import Order, SignedAnswer
from bidproof.protocol.base import Message
from bidproof.protocol.compare import Compare
from bidproof.protocol.fields import ContestedField
from bidproof.protocol.files import FileRef
from bidproof.protocol.schemas import Schema
from bidproof.runtime.core.codec import Struct
from bidproof.runtime.core.messages import Internal


class Competitor(Struct, frozen=True):
    """One of the answers that a person may choose, and all who gave it."""

    work: str
    agents: list[str]
    output: Any
    output_omitted: bool = False  # it is large: read it from the task
    files: dict[str, FileRef] = field(default_factory=dict)
    evidence: list[str] = field(default_factory=list)  # what its reviewers said


class Disputed(Internal, frozen=True, kw_only=True):
    """Ledger to decisions: open a decision for this revision of a task."""

    number: int
    revision: int
    requester: str
    task: str
    submission: str | None
    capability: str
    input: Any
    input_omitted: bool
    file_names: list[str] = field(default_factory=list)  # of the task's own files
    reason: str
    competitors: list[Competitor]  # the leading one first
    has_leader: bool  # false if no answer is likelier than the next
    confidence: float | None
    owners: list[str]  # of the agents that executed or verified it
    output_schema: Schema | None
    compare: Compare
    fields: list[ContestedField] = field(default_factory=list)  # if only these are open
    draft: Any = None  # with `fields`: the output that they belong in


class Undisputed(Internal, frozen=True):
    """Ledger to decisions: the task was cancelled, failed or retried without the decision."""

    number: int
    revision: int


class Erased(Internal, frozen=True):
    """Ledger to decisions: the task was pruned, so erase its disputes up to this revision."""

    number: int
    revision: int


class Decided(Internal, frozen=True):
    """Decisions to ledger: settle the task, unless that revision is no longer disputed."""

    number: int
    revision: int
    decision: str
    by: str
    # `known` is written only by the ledger's migration 016.
    choice: Literal["result", "output", "retry", "fail", "known"]
    work: str | None = None  # for `result`: the competitor
    output: Any = None  # for `output`: already checked against the schema
    is_known_answer: bool = True


class Consulted(Internal, frozen=True):
    """Decisions to ledger: an agent of this owner is shown the answers, so it may not recompute."""

    number: int
    owner: str


class DecisionMade(Internal, frozen=True):
    """Decisions to ledger: put this in the log."""

    decision: str
    revision: int
    step: str  # `review` or `completion`
    by: str
    content_hash: str  # salted, of what was asked, answered and concluded


class WhoWorkedOn(Internal, frozen=True):
    """Asked of the ledger. It is refused with `not_found` unless the caller may see the task."""

    caller: str
    task: str


class Workers(Message):
    requester: str
    task: str
    owners: list[str]
    submission: str | None = None


class Taught(Internal, frozen=True):
    """Ledger to verifier: a person has said what the right answer was."""

    order: Order
    answers: list[SignedAnswer]
    expected: Any
