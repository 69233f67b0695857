"""A campaign as its requester declares it, and a turn as it is named or reported."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from bidproof.campaigns.record import Metric
from bidproof.protocol.base import Id, Name, StrictModel
from bidproof.protocol.campaign_turns import CampaignId, Number, SafeId
from bidproof.protocol.limits import MAX_PAGE_ITEMS
from bidproof.protocol.publishable import publishable

MAX_SUCCESSOR_TODOS = 100


def full_name(speaker: str, name: str) -> str:
    """A campaign's `requester/id`. A bare id names one of the speaker's own."""
    return name if "/" in name else f"{speaker}/{name}"


class DeclaredLane(StrictModel):
    agent_id: Annotated[Name, AfterValidator(publishable)]
    lane_id: SafeId
    role_id: SafeId | None = None


class Plan(StrictModel):
    """A campaign's lanes, baseline and requirements. They never change, so no goal can move."""

    id: CampaignId
    lanes: list[DeclaredLane] = Field(default_factory=list, max_length=MAX_PAGE_ITEMS)
    baseline_metric: Metric | None = None
    lower_is_better: bool = False
    required_full_participation_round_count: Number | None = None
    required_holdout_improvement_count: Number | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len({lane.lane_id for lane in self.lanes}) < len(self.lanes):
            raise ValueError("two lanes have the same lane_id")
        if self.required_holdout_improvement_count and self.baseline_metric is None:
            raise ValueError("improvements are counted from the baseline_metric, so give one")
        return self


class Todo(StrictModel):
    """Work that a turn leaves for a later one. Its source is that turn's todo, unless it says."""

    todo_id: SafeId
    target_agent_id: SafeId | None = None
    target_role_id: SafeId | None = None
    source_todo_id: SafeId | None = None
    action_kind: SafeId | None = None


class Findings(StrictModel):
    """What a turn adds to a report, from a task's output or from an agent's own word."""

    dev_metric: Metric | None = None
    holdout_metric: Metric | None = None
    successor_todos: list[Todo] = Field(default_factory=list, max_length=MAX_SUCCESSOR_TODOS)


class OwnTurn(Findings):
    """A turn that its agent reports. The same id with the same content is the same turn."""

    id: Id
    lane: SafeId
    round: Number
    selected_todo_id: SafeId | None = None
    selected_action: SafeId | None = None
    executed: bool = True
    completion_status: SafeId | None = None
