"""What a campaign's report is made from. Fields that are not declared here are dropped."""

from operator import not_
from typing import Annotated, Any

from pydantic import ConfigDict, Field

from bidproof.protocol.base import Message
from bidproof.protocol.publishable import SafeText

Metric = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Count = Annotated[int, Field(strict=True, ge=0)]
Label = Annotated[SafeText, Field(min_length=1)]


class Declared(Message):
    """Keeps only its declared fields, and never repeats a refused value in an error."""

    model_config = ConfigDict(extra="ignore", hide_input_in_errors=True)


class Lane(Declared):
    agent_id: Label
    lane_id: SafeText | None = None
    role_id: SafeText | None = None


class Turn(Lane):
    """What one agent did in one lane."""

    round: Count | None = None
    selected_todo_id: SafeText | None = None
    selected_action: SafeText | None = None
    executed: bool = False
    completion_status: SafeText | None = None
    dev_metric: Metric | None = None
    holdout_metric: Metric | None = None
    self_reported: bool = False
    # Of a task: why it was accepted, and the parts of its output that a report cannot use.
    basis: SafeText | None = None
    left_out: list[SafeText] = Field(default_factory=list)
    flagged: bool = Field(False, exclude_if=not_)

    @property
    def completed(self) -> bool:
        names_its_work = bool(self.selected_todo_id or self.selected_action)
        return names_its_work and (self.executed or self.completion_status == "done")


class SuccessorTodo(Declared):
    """Work that a turn left for a later one."""

    todo_id: SafeText | None = None
    target_agent_id: SafeText | None = None
    target_role_id: SafeText | None = None
    source_todo_id: SafeText | None = None
    action_kind: SafeText | None = None


class IntegratedEvidence(Declared):
    """What the evidence says. Each value given here overrides what the turns would give."""

    evidence_event_count: Count | None = None
    # Only counted, so what they hold never reaches a report.
    events: list[Any] = Field(default_factory=list)
    dev_metric: Metric | None = None
    holdout_metric: Metric | None = None
    dev_metric_sequence: list[Metric] = Field(default_factory=list)
    holdout_metric_sequence: list[Metric] = Field(default_factory=list)
    holdout_improvement_count: Count | None = None
    result_status: SafeText | None = None
    protected_scope_clean: bool | None = None

    @property
    def event_count(self) -> int:
        return len(self.events) if self.evidence_event_count is None else self.evidence_event_count


class CampaignRecord(Declared):
    lane_outcomes: list[Turn]
    expected_lanes: list[Lane] | None = None
    integrated_evidence: IntegratedEvidence | None = None
    role_declared_successor_todos: list[SuccessorTodo] | None = None
    baseline_metric: Metric | None = None
    lower_is_better: bool = False
    required_full_participation_round_count: Count | None = None
    required_holdout_improvement_count: Count | None = None
