"""The rows that the decisions service keeps."""

from dataclasses import dataclass
from typing import Any

from bidproof.decisions.views import (
    Decision,
    DecisionSummary,
    Fact,
    HistoryEntry,
    Notification,
    NotificationStatus,
    ThreadMessage,
)


@dataclass
class Case:
    """A decision, and what only the service knows about it."""

    id: str
    number: int
    # The fingerprint of the definition that it was created from.
    original: str
    view: Decision
    entries: int = 0
    requester: str | None = None
    task: str | None = None
    # The ledger's number for the task, if this is its dispute or its approval.
    task_number: int | None = None
    # These follow from the view.
    summary: DecisionSummary | None = None
    status: str = ""
    created_by: str = ""
    submission: str | None = None
    supersedes_id: str | None = None
    thread_id: str | None = None

    @property
    def is_closed(self) -> bool:
        return self.status in ("completed", "withdrawn")

    def change(self, **changes: Any) -> None:
        self.view = view = self.view.model_copy(update=changes)
        self.status, self.created_by = view.status, view.created_by
        self.submission, self.supersedes_id = view.submission, view.supersedes_id
        self.thread_id = view.binding.thread_id if view.binding else None
        self.summary = summary_of(view)


def summary_of(view: Decision) -> DecisionSummary:
    return DecisionSummary(
        **{name: value for name, value in view if name in DecisionSummary.model_fields},
        is_dispute=view.dispute is not None,
        holds_task=view.holds_task,
        outcome=view.outcome,
        leading_option_id=view.dispute.leading_option_id if view.dispute else None,
    )


@dataclass
class HistoryRow:
    decision: str
    number: int
    view: HistoryEntry


@dataclass
class FirstAnswer:
    key: str
    fingerprint: str
    reply: bytes
    decision: str | None = None


@dataclass
class Erasure:
    decision: str


@dataclass
class MessageRow:
    id: str
    decision: str
    number: int
    view: ThreadMessage
    status: str = "queued"
    claim: str | None = None
    # In memory only: when to tell the consultant again or, once claimed, to give up on it.
    due_at: float = 0
    times_told: int = 0


@dataclass
class FactRow:
    id: str
    decision: str
    number: int
    view: Fact


@dataclass
class NotificationRow:
    id: str
    number: int
    decision: str
    # A newer notification replaces the unsent ones of its decision and topic.
    topic: str
    at: float
    snapshot: Notification
    status: NotificationStatus = "pending"
    attempts: int = 0
    started_at: float = 0
    due_at: float = 0
    error: str | None = None


@dataclass
class Webhook:
    name: str
    url: str
    secret: str
