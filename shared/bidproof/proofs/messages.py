"""What is asked of the log over the bus, and its replies."""

from datetime import datetime

from pydantic import Field

from bidproof.proofs.task_check import Dossier
from bidproof.protocol.base import Message, StrictModel, Text
from bidproof.protocol.principals import Principal
from bidproof.protocol.requests import Position, TaskName


class AskCheckpoint(StrictModel):
    since: Position | None = Field(None, description="The size of a tree to prove that it extends")


class SignedHead(Message):
    key: str
    checkpoint: str
    proof: list[str] = Field(description="Of consistency with the tree of `since` entries")


class AskReceipt(StrictModel):
    id: TaskName
    revision: Position | None = Field(None, description="Left out, the latest")


class AskBaseline(StrictModel):
    name: Text = Field(description="`verified_<id>` or, for an admin, `verified_<requester>/<id>`")


class Baseline(Message):
    """The ledger right after one acceptance: the first `size` entries of the log."""

    name: str
    at: datetime
    size: int
    root: str


class ListAcceptances(StrictModel):
    """What changed between two sizes of the log, as it stood at the larger."""

    start: Position = 0
    end: Position | None = None
    after: Position | None = Field(None, description="The `index` that the last page ended with")


class Acceptance(Message):
    index: int
    at: datetime
    requester: str
    id: str
    revision: int
    baseline: str
    change: str = Field(description="accepted, corrected, or withdrawn by an audit")


class AcceptancePage(Message):
    acceptances: list[Acceptance]


class AskEntries(StrictModel):
    start: Position
    end: Position


class Standing(Message):
    """What the ledger's own tables now say of a task."""

    revision: int
    status: str
    basis: str | None
    salt: str
    work: str | None
    result_hash: str | None
    earned: dict[str, int] = Field(description="From its transfers")


class StoredEntry(Message):
    index: int
    entry: str
    nodes: str = Field(description="The tree's nodes that it completes, in hex")
    dossier: Dossier | None = None
    pruned: bool = False
    standing: Standing | None = Field(None, description="Given with a task's latest entry")
    checkpoint: str | None = Field(None, description="One that was signed right after it")


class EntryPage(Message):
    entries: list[StoredEntry]


class AskBooks(StrictModel):
    after: Position = Field(0, description="The `next` of the last reply")


class Books(Message):
    """What the log cannot show by itself: the registry, and rows that have no entry behind them."""

    checkpoint: str
    principals: list[Principal]
    discrepancies: list[str]
    next: int | None
