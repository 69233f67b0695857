"""The rows of campaigns. Only the open preparations stay in memory, without their content."""

from dataclasses import dataclass
from typing import Literal

from pydantic import StrictBool

from bidproof.campaigns.evidence import EMPTY_DIGEST, Preparation, SnapshotHead, head_of
from bidproof.campaigns.plan import Findings, OwnTurn, Plan
from bidproof.campaigns.record import Metric
from bidproof.campaigns.requests import CampaignView
from bidproof.protocol.base import Message
from bidproof.protocol.campaign_turns import SafeId
from bidproof.runtime.core.tables import Journal, Table

Fate = Literal["committed", "aborted", "expired", "overtaken"]


@dataclass(slots=True)
class CampaignRow:
    name: str
    requester: str
    plan: Plan
    digest: bytes = EMPTY_DIGEST
    count: int = 0
    cutoff: int | None = None

    @property
    def head(self) -> SnapshotHead:
        return head_of(self.name, self.digest, self.count, self.cutoff)

    @property
    def members(self) -> set[str]:
        return {self.requester, *(lane.agent_id for lane in self.plan.lanes)}

    @property
    def view(self) -> CampaignView:
        return CampaignView(
            name=self.name, requester=self.requester, plan=self.plan, evidence=self.head
        )


@dataclass(slots=True)
class Member:
    principal: str
    campaign: str


@dataclass(slots=True)
class CampaignTask:
    campaign: str
    task: int
    lane: str
    round: int
    named_agent: str | None


@dataclass(slots=True)
class FindingsRow:
    task: int
    work: str
    findings: Findings
    left_out: list[str]


@dataclass(slots=True)
class OwnTurnRow:
    key: str
    campaign: str
    agent: str
    turn: OwnTurn
    # Its place in a round: after the tasks submitted so far, then among its own kind.
    after_task: int
    number: int


class Measures(Message):
    """The fields of an observation's payload that a report reads."""

    dev_metric: Metric | None = None
    holdout_metric: Metric | None = None
    result_status: SafeId | None = None
    protected_scope_clean: StrictBool | None = None


@dataclass(slots=True)
class ObservationRow:
    campaign: str
    source: str
    place: int
    event_index: int
    body: bytes
    signature: str
    public_key: str
    measures: Measures | None


@dataclass(slots=True)
class Open:
    hash: str
    campaign: str
    prepared_by: str
    request_id: str | None
    observation_count: int
    expires_at: float


@dataclass(slots=True)
class Draft:
    hash: str
    preparation: Preparation


@dataclass(slots=True)
class Closed:
    hash: str
    campaign: str
    fate: Fate
    snapshot: SnapshotHead | None = None


def own_turn_key(campaign: str, agent: str, turn: OwnTurn) -> str:
    return f"{campaign}/{agent}/{turn.id}"


class Campaigns:
    def __init__(self) -> None:
        self.members = Journal("campaign_members", Member)
        self.tasks = Journal("campaign_tasks", CampaignTask)
        self.findings = Journal("findings", FindingsRow)
        self.observations = Journal("observations", ObservationRow)

        self.open: Table[str, Open] = Table("open_preparations", Open, "hash")

        self.named: Table[str, CampaignRow] = Table(
            "campaigns", CampaignRow, "name", resident=False
        )
        self.own_turns: Table[str, OwnTurnRow] = Table(
            "own_turns", OwnTurnRow, "key", resident=False
        )
        self.drafts: Table[str, Draft] = Table("drafts", Draft, "hash", resident=False)
        self.closed: Table[str, Closed] = Table(
            "closed_preparations", Closed, "hash", resident=False
        )

        # By campaign, the source ids that this batch names and that are committed.
        self.taken: set[tuple[str, str]] = set()
        self.next_expiry = 0.0

    def trim(self) -> None:
        for held in (self.named, self.own_turns, self.drafts, self.closed, self.taken):
            held.clear()
