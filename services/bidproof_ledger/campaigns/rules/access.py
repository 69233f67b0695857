"""Who may do what in a campaign.

Its requester and admins lead it. The agents of its lanes are members. To all others it does not
exist.
"""

from bidproof.errors import Forbidden, NotFound
from bidproof.protocol.principals import Principal
from bidproof_ledger.campaigns.state import CampaignRow


def leads(principal: Principal, campaign: CampaignRow) -> bool:
    return principal.role == "admin" or principal.name == campaign.requester


def as_member(sender: Principal, name: str, campaign: CampaignRow | None) -> CampaignRow:
    if campaign and (leads(sender, campaign) or sender.name in campaign.members):
        return campaign
    raise NotFound(
        f"{sender.name} takes part in no campaign {name!r}; another's is named `requester/id`",
        reason="unknown_campaign",
        about=name,
    )


def require_lead(sender: Principal, campaign: CampaignRow, deed: str) -> None:
    if not leads(sender, campaign):
        raise Forbidden(f"only {campaign.requester} or an admin may {deed}")
