"""What principals say about campaigns, and the replies."""

from datetime import datetime

from pydantic import Field

from bidproof.campaigns.evidence import (
    EventIndex,
    Hash,
    Preparation,
    SignedObservation,
    SnapshotHead,
)
from bidproof.campaigns.plan import OwnTurn, Plan
from bidproof.protocol.base import Id, Message, Seconds, StrictModel
from bidproof.protocol.limits import MAX_PAGE_ITEMS

PREPARATION_SECONDS = 3600


class OneCampaign(StrictModel):
    campaign: Id = Field(description="Its id or, for another's, `requester/id`")


class CampaignView(Message):
    name: str = Field(description="As `requester/id`")
    requester: str
    plan: Plan
    evidence: SnapshotHead


class ListCampaigns(StrictModel):
    after: Id | None = None


class CampaignPage(Message):
    campaigns: list[CampaignView]


class ReportTurn(OneCampaign):
    turn: OwnTurn


class Append(StrictModel):
    observations: list[SignedObservation] = Field(
        default_factory=list, max_length=MAX_PAGE_ITEMS, description="Signed by their authors"
    )
    cutoff: EventIndex | None = None
    expires_in: Seconds = Field(PREPARATION_SECONDS, gt=0)


class Prepare(Append, OneCampaign):
    request_id: Id | None = Field(
        None, description="Tells a repeat after a lost reply from a second, equal preparation"
    )


class Commit(OneCampaign):
    preparation: Preparation | Hash


class OnePreparation(OneCampaign):
    hash: Hash


class OpenPreparation(Message):
    hash: str
    prepared_by: str
    observation_count: int
    expires_at: datetime


class PreparationList(Message):
    preparations: list[OpenPreparation]


class ReadSnapshot(OneCampaign):
    cutoff: EventIndex | None = None


class ListObservations(OneCampaign):
    count: int = Field(ge=0, lt=2**53, description="The snapshot's, which later commits leave out")
    after: Id | None = Field(None, description="The source id at which the last page ended")


class ObservationPage(Message):
    observations: list[SignedObservation]
