"""The rows that the ledger keeps, besides those of tasks and submissions."""

from dataclasses import dataclass, field
from datetime import datetime

from bidproof.market.dispute_messages import Decided
from bidproof.proofs.merkle import HASH_BYTES, Frontier
from bidproof.protocol.files import FileRef
from bidproof_ledger.rows.tasks import TaskRecord

# Of `involved_tasks`. Its migration and its query have this number too.
_BLOCK_TASKS = 512


def frozen_key(submission: str, attempt: int, page: int) -> str:
    return f"{submission}/{attempt}/{page}"


def overflow_key(requester: str) -> str:
    return f"overflow/{requester}"


def reliance_key(suspect: str, number: int) -> str:
    return f"{suspect}/{number:019}"


def involvement_key(totals_key: str, involvement: str, number: int) -> str:
    return f"{totals_key}/{involvement}/{number // _BLOCK_TASKS:016}"


@dataclass(slots=True)
class Signer:
    number: int
    deployment: str
    public_key: str
    agent: str
    owner: str
    family: str | None


@dataclass(slots=True)
class AnswerRow:
    """An answer in its short form, which `rules.tasks.answer_rows` makes."""

    task: int
    price: int
    place: int
    revision: int
    round: int
    signer: int
    work: str
    kind: str
    version: str
    build: str | None
    result_hash: bytes
    files: dict[str, FileRef]
    auction: bytes | None
    rest: bytes
    signature: bytes


@dataclass(slots=True)
class NewEvent:
    """One that the batch at hand has added."""

    task: TaskRecord
    type: str
    status: str
    revision: int
    round: int
    detail_json: bytes


@dataclass(slots=True)
class EventPage:
    last: int
    at: datetime
    requester: str
    tasks: list[int] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)


@dataclass(slots=True)
class NeedRow:
    dependant: int
    place: int
    need: int


@dataclass(slots=True)
class Wait:
    key: str
    need: int
    dependant: int
    revision: int  # of the dependant


@dataclass(slots=True)
class ChildRow:
    child: int
    parent: int
    place: int


@dataclass(slots=True)
class ParentDue:
    number: int
    retries: bool = False  # a revision has begun, so its failed children get one too


@dataclass(slots=True)
class Ended:
    number: int


@dataclass(slots=True)
class Lane:
    key: str
    submission: str
    # What a round needs reserved. The credits are learned from the auctioneer.
    round_runs: int
    round_credits: int = 0
    in_market: int = 0
    backlog: int = 0
    places: int = 0

    @property
    def requester(self) -> str:
        return self.submission.partition("/")[0]


@dataclass(slots=True)
class Queued:
    number: int
    lane: str
    priority: int


@dataclass(slots=True)
class Deadline:
    number: int
    at: float


@dataclass(slots=True)
class FrozenRows:
    key: str
    rows_json: str


@dataclass(slots=True)
class ReviewRow:
    submission: str
    place: int
    task: str
    reviewer: str
    input_hash: str
    result_hash: str


@dataclass(slots=True)
class Deferred:
    """What 0.1.0 left undone: a decision that lacked budget, or a known answer to deliver."""

    number: int
    submission: str
    credits: int
    decided: Decided


@dataclass(slots=True)
class Sweep:
    key: str
    action: str
    statuses: list[str]
    after: int
    until: int


@dataclass(slots=True)
class Reliance:
    key: str
    task: int


@dataclass(slots=True)
class InvolvedTasks:
    key: str
    tasks: list[int] = field(default_factory=list)


@dataclass(slots=True)
class AgentTotals:
    """Of one requester's settled tasks for one capability, but `caught`, which counts times."""

    key: str
    agent: str
    capability: str
    requester: str
    did: int = 0
    checked: int = 0
    accepted: int = 0
    rejected: int = 0
    corrected: int = 0
    caught: int = 0


@dataclass(slots=True)
class Suspicion:
    key: str
    before: int
    left: int


@dataclass(slots=True)
class Correction:
    number: int
    changed: bool  # otherwise it is only flagged
    after: int = 0


@dataclass(slots=True)
class AccountRow:
    name: str
    owner: str
    balance: int = 0


@dataclass(slots=True)
class Transfer:
    task: int
    revision: int
    work: str
    payer: str
    payee: str
    amount: int


@dataclass(slots=True)
class KeptNotice:
    number: int
    owner: str
    at: datetime
    agent: str
    requester: str
    task: str
    parent: str | None
    objective: str | None


@dataclass(slots=True)
class LogRow:
    index: int
    entry: str
    nodes: bytes
    kind: str
    task: int | None = None
    revision: int | None = None
    status: str | None = None


@dataclass(slots=True)
class LogHead:
    origin: str
    size: int = 0
    subtrees: bytes = b""
    cites: str | None = None

    _frontier: Frontier = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        starts = range(0, len(self.subtrees), HASH_BYTES)
        self._frontier = Frontier(self.size, [self.subtrees[at : at + HASH_BYTES] for at in starts])

    @property
    def root(self) -> bytes:
        return self._frontier.root

    def append(self, entry: bytes) -> bytes:
        nodes = self._frontier.append(entry)
        self.size, self.subtrees = self._frontier.size, b"".join(self._frontier.subtrees)
        return nodes


@dataclass(slots=True)
class ActivityRow:
    key: str
    requester: str
    minute: int
    counts: dict[str, int] = field(default_factory=dict)


@dataclass(slots=True)
class Usage:
    requester: str
    open_tasks: int = 0
    stored_bytes: int = 0
    overflow: int = 0  # tasks that wait for a lane
    endings: int = 0  # events that have said that a task is settled


@dataclass(slots=True)
class Attachment:
    task: int
    sha256: str


@dataclass(slots=True)
class Rewrite:
    task: int
    input_json: bytes
    terms_json: str
    erases: bool


@dataclass(slots=True)
class Counter:
    name: str
    value: int = 0
