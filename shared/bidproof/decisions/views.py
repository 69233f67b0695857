"""What the decisions service shows."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, Literal

from pydantic import Field, ValidationInfo, computed_field, field_validator

from bidproof.decisions import wording
from bidproof.decisions.wording import FAIL as FAIL
from bidproof.decisions.wording import RETRY as RETRY
from bidproof.decisions.wording import Outcome
from bidproof.errors import Invalid
from bidproof.protocol.base import Message
from bidproof.protocol.compare import Compare
from bidproof.protocol.fields import ContestedField, FieldValue, with_values
from bidproof.protocol.files import FileRef
from bidproof.protocol.replies import Problem
from bidproof.protocol.schemas import Schema

NotificationStatus = Literal["pending", "submitting", "acknowledged", "cancelled", "failed"]


class OptionView(Message):
    id: str
    label: str
    description: str


class Asked(Message):
    """A decision's definition at one revision."""

    revision: int
    title: str
    question: str
    summary: str
    options: list[OptionView]
    requires_authorization: bool
    task_id: str | None
    supersedes_id: str | None


class CompetingResult(Message):
    option_id: str
    work: str
    agents: list[str]
    output: Any
    output_omitted: bool = Field(description="It is large: read it from the task's `answers`")
    files: dict[str, FileRef]
    evidence: list[str]

    @property
    def is_rejected(self) -> bool:
        """Whether it was reviewed, and no reviewer approved it."""
        verdicts = (line.partition(" ")[2] for line in self.evidence)
        return bool(self.evidence) and all(each.startswith("rejected it") for each in verdicts)


class Dispute(Message):
    task_revision: int
    capability: str
    input: Any
    input_omitted: bool
    results: list[CompetingResult]
    leading_option_id: str | None = Field(description="Null if no answer leads")
    confidence: float | None
    output_schema: Schema | None
    compare: Compare
    fields: list[ContestedField] = Field(default_factory=list, description="If only these are open")
    draft: Any = Field(None, description="With `fields`: the output that they belong in")

    @field_validator("leading_option_id")
    @classmethod
    def _not_a_rejected_one(cls, leader: str | None, info: ValidationInfo) -> str | None:
        """Disputes that 0.1.0 opened name it as leading."""
        rejected = [each.option_id for each in info.data.get("results", ()) if each.is_rejected]
        return None if leader in rejected else leader

    def output_with(self, values: Mapping[str, Any]) -> Any:
        """The whole output, given a value for each contested field by its pointer.

        Null leaves a field out if an agent did so, and none gave null.
        """
        pointers = [each.pointer for each in self.fields]
        if not pointers:
            raise Invalid("this dispute is about the whole output, and not about some fields")
        if values.keys() != set(pointers):
            raise Invalid(f"give a value for each of {', '.join(pointers)}, and for no other field")
        chosen = []
        for each in self.fields:
            value = values[each.pointer]
            empty = [given for given in each.values if value is None and given.value is None]
            own = FieldValue(value=value, agents=[])
            chosen.append(min(empty, key=lambda given: given.is_absent, default=own))
        return with_values(self.draft, self.fields, chosen)


class HeldTask(Message):
    """The work that an approval is asked for."""

    task_revision: int
    capability: str
    input: Any
    input_omitted: bool
    files: dict[str, FileRef]
    needs: list[str] = Field(description="These are accepted, and whoever decides may read them")
    for_each: str | None


class Act(Message):
    by: str
    at: datetime


class ResponseView(Act):
    id: str
    option_id: str | None
    text: str
    has_output: bool
    output: Any
    asked: Asked = Field(description="If its revision is old, this response cannot be reviewed")
    authorization: Literal[False] = Field(False, description="A response authorizes nothing")


class ReviewView(Act):
    response_id: str
    verdict: str
    reason: str
    impact: str
    execution_plan: str
    in_bulk: bool = Field(False, description="Accepted as the leading answer, so no known answer")


class CompletionView(Act):
    conclusion: str
    handoff: str
    evidence: list[str]


class ArchiveView(Act):
    thread_id: str
    evidence: list[str]


class BindingView(Act):
    decision_id: str
    consultant: str
    thread_id: str


class Decision(Asked):
    id: str
    status: str
    created_by: str = Field(description="For a dispute, the task's requester")
    created_at: datetime
    updated_at: datetime
    task: str | None = Field(None, description="The task as `requester/id`")
    submission: str | None = None
    related_decision_ids: list[str] = Field(default_factory=list)
    dispute: Dispute | None = None
    approval: HeldTask | None = None
    response: ResponseView | None = Field(None, description="The latest")
    review: ReviewView | None = Field(None, description="Of the latest response")
    binding: BindingView | None = None
    completion: CompletionView | None = None
    archive_status: str | None = Field(None, description="`pending`, then `archived`")
    archive: ArchiveView | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def holds_task(self) -> bool:
        """Whether it is a dispute or an approval. No other decision starts or stops a task."""
        return self.dispute is not None or self.approval is not None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def outcome(self) -> Outcome | None:
        """What was decided. Null unless an accepted review stands."""
        response, review = self.response, self.review
        if not (response and review and review.verdict == "accept"):
            return None
        if self.status == "withdrawn" or response.asked.revision != self.revision:
            return None
        chosen = response.option_id
        if self.approval:
            return wording.of_approval(chosen)
        if self.dispute:
            outputs = (each.output for each in self.dispute.results if each.option_id == chosen)
            return wording.of_dispute(chosen, next(outputs, response.output))
        labels = (option.label for option in response.asked.options if option.id == chosen)
        return wording.of_question(next(labels, None), response.text)


class DecisionSummary(Message):
    id: str
    title: str
    status: str
    revision: int
    requires_authorization: bool
    task_id: str | None
    task: str | None
    submission: str | None
    is_dispute: bool
    holds_task: bool = Field(False, description="It is a dispute or an approval")
    outcome: Outcome | None = Field(None, description="What was decided, if that stands")
    leading_option_id: str | None
    archive_status: str | None
    created_by: str
    created_at: datetime
    updated_at: datetime


class DecisionPage(Message):
    decisions: list[DecisionSummary]
    next: int | None


class HistoryEntry(Act):
    number: int
    kind: str = Field(description="version, binding, submission, review, completion or archive")
    revision: int
    data: dict[str, Any]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def says(self) -> str | None:
        """A response or a review, in words."""
        return wording.of_entry(self.kind, self.data)


class DecisionHistory(Message):
    entries: list[HistoryEntry]
    next: int | None


class LeadingAccepted(Message):
    accepted: list[str]
    refused: dict[str, Problem]


class ThreadMessage(Act):
    id: str
    decision_id: str
    kind: str = Field(description="`question`, or `facts` where it brings an answered request")
    client_key: str | None
    text: str
    status: str = Field(description="queued, claimed, uncertain or completed")
    reply: str | None = None
    error: str | None = Field(None, description="Why it was completed without a reply")
    completed_at: datetime | None = None


class Fact(Act):
    id: str
    decision_id: str
    client_key: str
    question: str
    answer: str | None = None
    evidence: list[str] = Field(default_factory=list)
    answered_by: str | None = None
    answered_at: datetime | None = None


class Thread(Message):
    """A decision's consultation."""

    binding: BindingView | None
    read_only: bool
    messages: list[ThreadMessage]
    facts: list[Fact]


class BindingPage(Message):
    bindings: list[BindingView]
    next: int | None


class Notification(Message):
    """Is told as `decision` to all who may see the decision, and posted to the webhook."""

    id: str
    event: str
    at: datetime
    decision: Decision = Field(description="As it was then")
    fact: Fact | None = None


class Delivery(Message):
    """A notification's place in the outbox."""

    id: str
    decision_id: str
    event: str
    status: str
    at: datetime
    attempts: int
    error: str | None
    snapshot: Notification


class NotificationPage(Message):
    notifications: list[Delivery]
    next: int | None


class QueueHealth(Message):
    pending: int
    oldest_pending_at: datetime | None
    unconfirmed: int = Field(description="Started, but not acknowledged")
    cancelled: int
    failed: int = Field(description="Given up after a day of retries")


class DecisionState(Message):
    """Of the decisions that the caller may see."""

    attention: bool = Field(description="Some decision is `open` or `needs_reconsideration`")
    counts: dict[str, int] = Field(description="By status")
    queue: QueueHealth


class WebhookView(Message):
    url: str | None
