"""The rows that the ledger keeps."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from typing import Any, Self

from pydantic_core import from_json, to_json

from bidproof.certificates.records import Certification
from bidproof.market.dispute_messages import Decided
from bidproof.market.messages import Earlier, SignedAnswer, Trace
from bidproof.proofs.entries import Citation, WinningBid
from bidproof.proofs.merkle import HASH_BYTES, Frontier
from bidproof.protocol.approvals import APPROVED, Approval
from bidproof.protocol.assembly import is_assembly
from bidproof.protocol.files import FileRef
from bidproof.protocol.json_values import sha256
from bidproof.protocol.limits import MAX_INLINE_BYTES
from bidproof.protocol.submissions import Limits
from bidproof.protocol.tasks import Status, Terms
from bidproof.protocol.views import TaskError
from bidproof.runtime.core.codec import reader_of

# Begins the work id of an output that a person or a reviewer gave.
TYPED_WORK = "decision:"
# Of `involved_tasks`. Its migration and its query have this number too.
_BLOCK_TASKS = 512


@lru_cache(maxsize=256)
def parse_terms(terms_json: str) -> Terms:
    return Terms.model_validate_json(terms_json)


@lru_cache(maxsize=256)
def lane_of(requester: str, terms_json: str) -> str:
    """Tasks share a lane when whatever holds up one would hold up the others."""
    who_may_answer = {"min_score", "max_price", "agent", "pool", "reference"}
    shared = {"capability", "submission", "verify", *who_may_answer}
    terms = parse_terms(terms_json).model_dump_json(include=shared, exclude_defaults=True)
    return sha256(f"{requester} {terms}".encode())[:24]


def submission_key(requester: str, submission: str | None) -> str:
    return f"{requester}/{submission or ''}"


def frozen_key(submission: str, attempt: int, page: int) -> str:
    return f"{submission}/{attempt}/{page}"


def overflow_key(requester: str) -> str:
    return f"overflow/{requester}"


def reliance_key(suspect: str, number: int) -> str:
    return f"{suspect}/{number:019}"


def involvement_key(totals_key: str, involvement: str, number: int) -> str:
    return f"{totals_key}/{involvement}/{number // _BLOCK_TASKS:016}"


def baseline_name(task_id: str) -> str:
    return f"verified_{task_id}"


@dataclass(slots=True, eq=False)
class TaskRecord:
    """A row of `specs` and its row of `tasks`."""

    number: int
    requester: str
    id: str
    capability: str
    submission: str | None
    fingerprint: str
    terms_json: str
    input_json: bytes | None  # None once a large input is stored
    input_hash: str
    salt: str

    status: Status = "blocked"
    in_market: bool = False
    overflows: bool = False  # it waits for its requester to have a lane free
    revision: int = 1
    round: int = 1
    attempt: int = 0
    unmet_needs: int = 0
    needs_bytes: int = 0
    has_dependants: bool = False
    approval: Approval | None = None  # once this revision has asked for it
    earlier_approval: Approval | None = None  # the last that a person gave or refused before
    is_shown_for_approval: bool = False  # it, or a task that needs it, asks for one
    child_count: int = 0
    open_children: int = 0  # at most: when none is left, they are counted anew
    barred: list[str] = field(default_factory=list)
    favoured: list[str] = field(default_factory=list)
    gave_back: dict[str, float] = field(default_factory=dict)
    shown: list[str] = field(default_factory=list)  # owners that have seen others' answers
    feedback: list[str] = field(default_factory=list)
    unable: dict[str, TaskError] = field(default_factory=dict)  # by agent
    ordinal: int = 0  # in its submission, from 1. It is 0 if it came before they were counted
    reserved_credits: int = 0  # for its round or, while it is disputed, for the decision
    reserved_runs: int = 0
    unpaid: int = 0  # credits asked for its work since its last retry
    counted: list[str] = field(default_factory=list)  # work that agreement reflects already
    # By agent, its answers and lost rounds. None if it began before they were counted.
    runs_by: dict[str, int] | None = field(default_factory=dict)
    agreement: dict[str, tuple[int, int]] = field(default_factory=dict)  # answers, and agreed
    involved: dict[str, list[str]] = field(default_factory=dict)  # by agent, over all revisions
    wanted: tuple[int, int] | None = None  # more credits and runs, for its checks
    trace: Trace | None = None

    # The latest run, and what came of it.
    agent: str | None = None
    owner: str | None = None
    work: str | None = None
    price: int = 0
    result_hash: str | None = None
    output_bytes: int = 0
    answers_bytes: int = 0
    charged_bytes: int = 0  # of its answers, to its requester's quota
    verifiers: list[str] = field(default_factory=list)  # in the order of the draw
    contested: bool = False
    contested_fields: list[str] = field(default_factory=list)
    basis: str | None = None
    confidence: float | None = None
    auditing: bool = False
    flagged: bool = False
    pruned: bool = False
    pruned_revision: int = 0
    was_disputed: bool = False
    # By work id, the agent and the amount. Kept only where a correction could reverse it.
    paid: dict[str, tuple[str, int]] = field(default_factory=dict)
    earned: dict[str, int] = field(default_factory=dict)
    bid: WinningBid | None = None
    spare_bid: WinningBid | None = None
    crashes: int = 0
    # The places of its answers since its last retry, and their running hash.
    answers_from: int = 0
    answers_count: int = 0
    answers_hash: str = ""
    cost: int = 0
    error: TaskError | None = None
    baseline_at: int | None = None
    earlier: Earlier | None = None
    superseded: bool = False
    is_known: bool = False  # a reviewer or a person has said that its result is right

    # The rest is kept in memory only.
    recalled: bool = False
    decided_revision: int = 0  # whose dispute a person has settled
    places: int = 0  # that it takes in its lane's window
    rule: int | None = None  # the voting rule of the outcome at hand
    cites: Citation | None = None  # for the outcome at hand
    moved_at: float | None = None
    small_result: SignedAnswer | None = None  # to tell its requester, once it is accepted
    last_failure: str = ""
    need_hashes: list[str] = field(default_factory=list)
    terms: Terms = field(init=False)
    lane: str = field(init=False)
    submission_key: str = field(init=False)

    def __post_init__(self) -> None:
        self.terms = parse_terms(self.terms_json)
        self.lane = lane_of(self.requester, self.terms_json)
        self.submission_key = submission_key(self.requester, self.submission)

    def set_expected(self, expected: Any) -> None:
        terms = from_json(self.terms_json) | {"expected": expected}
        self.terms_json = to_json({k: v for k, v in terms.items() if v is not None}).decode()
        self.terms = parse_terms(self.terms_json)

    @property
    def is_agents_own(self) -> bool:
        """Whether its result is one agent's answer, and so is paid for."""
        work = self.work or ""
        return not (work.startswith(TYPED_WORK) or is_assembly(work))

    def note_shown(self, owners: Iterable[str]) -> None:
        """These may never verify it again, nor execute a later revision."""
        self.shown = sorted({*self.shown, *owners})

    @property
    def lacks_approval(self) -> bool:
        is_approved = self.approval is not None and self.approval.status == APPROVED
        return self.terms.approval is not None and not is_approved

    @property
    def last_approval(self) -> Approval | None:
        """The last that a person gave or refused."""
        return self.approval if self.approval and self.approval.by else self.earlier_approval

    @property
    def awaits_children(self) -> bool:
        is_ready = self.status == "blocked" and not (self.unmet_needs or self.lacks_approval)
        return self.terms.for_each is not None and is_ready

    @property
    def inline_input(self) -> bytes | None:
        """Its input, unless that is so large that it travels by reference."""
        return self.input_json if len(self.input_json or b"") <= MAX_INLINE_BYTES else None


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
class Reported:
    """What an agent said of the runs that it ended. Money is in billionths."""

    runs: int = 0
    tokens: int = 0
    billionths: int = 0
    priced_runs: int = 0
    unpriced_runs: int = 0  # which used tokens
    unpriced_tokens: int = 0


@dataclass(slots=True)
class Share:
    """An agent's part in a submission."""

    answers: int = 0
    agreed: int = 0
    earned: int = 0
    runs: int = 0
    reused: int = 0
    asked: int = 0
    ever: Reported = field(default_factory=Reported)
    builds: dict[str, str] = field(default_factory=dict)  # by capability
    lately: Reported = field(default_factory=Reported)  # since a build last changed
    # Its runs and reused answers that some task's `runs_by` has held, and those in the sample.
    traced: int = 0
    sampled: int = 0


@dataclass(slots=True)
class ShareRow:
    key: str
    submission: str
    agent: str
    share: Share


@dataclass(slots=True)
class Submission:
    key: str
    requester: str
    name: str
    counts: dict[str, int] = field(default_factory=dict)
    child_counts: dict[str, int] = field(default_factory=dict)  # of those
    limits: Limits = field(default_factory=Limits)
    paused: str | None = None  # why
    size: int = 0
    failed_ordinals: list[int] = field(default_factory=list)  # of the tasks that failed last
    failing_at: int | None = None  # the ordinal around which most tasks were last seen to fail
    spent: int = 0
    runs: int = 0
    tokens: int = 0  # of ordinary reports
    # For each owner that has reported tokens, the runs and tokens of its very large reports.
    large_claims: dict[str, tuple[int, int]] = field(default_factory=dict)
    billionths: int = 0  # these two are to money what those two are to tokens
    large_spends: dict[str, tuple[int, int]] = field(default_factory=dict)
    reserved_credits: int = 0
    dispute_credits: int = 0  # of those
    wasted: int = 0  # the unpaid credits of its failed tasks
    reserved_runs: int = 0
    audits: int = 0
    rounds_open: int = 0
    rounds_done: int = 0
    # Sums over its shares.
    reused: int = 0
    reported_runs: int = 0
    unpriced_runs: int = 0
    sampled: int = 0  # tasks that have ended, and are not superseded
    certification: Certification | None = None

    # By agent. Each is stored as a `ShareRow`.
    shares: dict[str, Share] = field(default_factory=dict)
    changed_shares: dict[str, Share] = field(default_factory=dict, compare=False)

    @classmethod
    def with_shares(cls, fields: dict[str, Any], shares_json: str | None) -> Self:
        return cls(**fields, shares=reader_of(dict[str, Share])(shares_json or "{}"))

    def share_of(self, agent: str) -> Share:
        """For changing: it is written along with the submission."""
        if not (share := self.changed_shares.get(agent)):
            share = self.changed_shares[agent] = self.shares.get(agent) or Share()
            self.shares[agent] = share
        return share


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
