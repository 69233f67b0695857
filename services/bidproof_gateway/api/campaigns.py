"""Campaigns and their evidence. Another's campaign is named `requester%2Fid`."""

from bidproof.campaigns import requests
from bidproof.campaigns.evidence import Preparation, Snapshot, SnapshotHead
from bidproof.campaigns.plan import OwnTurn, Plan
from bidproof.campaigns.report import CampaignReport
from bidproof_gateway.api.router import Segment, api_router
from bidproof_gateway.auth import Caller

_PREPARATIONS = "/campaigns/{id}/evidence/preparations"

router = api_router("campaigns")


@router.get("/campaigns")
async def list_campaigns(caller: Caller) -> requests.CampaignPage:
    return requests.CampaignPage(campaigns=[campaign async for campaign in caller.campaigns()])


@router.post("/campaigns")
async def create_campaign(caller: Caller, plan: Plan) -> requests.CampaignView:
    """Declaring the same plan again changes nothing."""
    return await caller.campaign(plan.id).create(**dict(plan))


@router.get("/campaigns/{id}")
async def get_campaign(caller: Caller, id: Segment) -> requests.CampaignView:
    return await caller.campaign(id).get()


@router.get("/campaigns/{id}/report")
async def get_campaign_report(caller: Caller, id: Segment) -> CampaignReport:
    return await caller.campaign(id).report()


@router.post("/campaigns/{id}/turns", status_code=204)
async def report_turn(caller: Caller, id: Segment, turn: OwnTurn) -> None:
    """Record an agent's own turn. It shows as self-reported."""
    await caller.campaign(id).report_turn(**dict(turn))


@router.get("/campaigns/{id}/evidence")
async def get_evidence(caller: Caller, id: Segment, cutoff: int | None = None) -> Snapshot:
    """The snapshot at a cutoff, which is by default the committed one."""
    return await caller.campaign(id).evidence.snapshot(cutoff)


@router.get(_PREPARATIONS)
async def list_preparations(caller: Caller, id: Segment) -> requests.PreparationList:
    return requests.PreparationList(preparations=await caller.campaign(id).evidence.preparations())


@router.post(_PREPARATIONS)
async def prepare_evidence(caller: Caller, id: Segment, append: requests.Append) -> Preparation:
    """Check an append, changing nothing. The gateway holds nobody's key, so it comes signed."""
    return await caller.campaign(id).evidence.prepare(**dict(append))


@router.get(_PREPARATIONS + "/{hash}")
async def get_preparation(caller: Caller, id: Segment, hash: Segment) -> Preparation:
    return await caller.campaign(id).evidence.preparation(hash)


@router.post(_PREPARATIONS + "/{hash}/commit")
async def commit_evidence(caller: Caller, id: Segment, hash: Segment) -> SnapshotHead:
    """Append all of a preparation. A repeat gets the same reply."""
    return await caller.campaign(id).evidence.commit(hash)


@router.delete(_PREPARATIONS + "/{hash}", status_code=204)
async def abort_evidence(caller: Caller, id: Segment, hash: Segment) -> None:
    await caller.campaign(id).evidence.abort(hash)
