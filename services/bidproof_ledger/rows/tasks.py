"""A task as the ledger holds it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from pydantic_core import from_json, to_json

from bidproof.market.messages import Earlier, SignedAnswer, Trace
from bidproof.proofs.entries import Citation, WinningBid
from bidproof.protocol.approvals import APPROVED, Approval
from bidproof.protocol.assembly import is_assembly
from bidproof.protocol.json_values import sha256
from bidproof.protocol.limits import MAX_INLINE_BYTES
from bidproof.protocol.tasks import Status, Terms
from bidproof.protocol.views import TaskError
from bidproof_ledger.rows.submissions import submission_key

# Begins the work id of an output that a person or a reviewer gave.
TYPED_WORK = "decision:"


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
