"""How a task names the campaign that it is a turn of."""

from typing import Annotated

from pydantic import AfterValidator, Field

from bidproof.protocol.base import Capability, Id, StrictModel
from bidproof.protocol.publishable import publishable

# No slash, so that `requester/id` has one meaning.
CampaignId = Annotated[Capability, AfterValidator(publishable)]
SafeId = Annotated[Id, AfterValidator(publishable)]
Number = Annotated[int, Field(ge=0, le=10**9, strict=True)]


class TurnOf(StrictModel):
    """Makes a task a turn in one of its requester's campaigns."""

    id: CampaignId
    lane: SafeId
    round: Number
