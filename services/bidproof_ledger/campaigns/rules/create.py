"""Creating a campaign, and finding the one that a request names."""

from typing import Any

from bidproof.campaigns.plan import Plan, full_name
from bidproof.campaigns.requests import CampaignView
from bidproof.errors import Conflict
from bidproof.runtime.core.step import Request, Step
from bidproof_ledger.campaigns.rules.access import as_member
from bidproof_ledger.campaigns.state import CampaignRow, Member
from bidproof_ledger.state import LedgerState


def on_create(state: LedgerState, step: Step, request: Request[Plan]) -> CampaignView:
    plan, requester = request.body, request.sender.name
    name = full_name(requester, plan.id)
    if known := state.campaigns.named.get(name):
        if known.plan != plan:
            raise Conflict(
                f"the campaign {plan.id!r} exists with other lanes or requirements, which cannot "
                "change; choose a new id",
                reason="id_taken",
                about=plan.id,
            )
        return known.view
    campaign = state.campaigns.named.put(CampaignRow(name, requester, plan))
    for member in sorted(campaign.members):
        state.campaigns.members.add(Member(member, name))
    step.log("info", "campaign_created", campaign=name)
    return campaign.view


def campaign_of(state: LedgerState, request: Request[Any]) -> CampaignRow:
    name = full_name(request.sender.name, request.body.campaign)
    return as_member(request.sender, name, state.campaigns.named.get(name))
