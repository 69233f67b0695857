"""A submission: a requester's batch of tasks, with its limits and what it has used."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from bidproof.protocol.base import Id, Message, StrictModel
from bidproof.protocol.money import Money
from bidproof.protocol.views import TaskError

Amount = Annotated[int, Field(ge=0, le=10**15)]


class Limits(StrictModel):
    """Totals over the life of a submission. Work that one stops resumes when it is raised."""

    budget: Amount | None = Field(None, description="Credits paid, or reserved for disputes")
    max_runs: Amount | None = Field(None, description="Runs and checks begun, paid or not")
    max_tokens: Amount | None = Field(None, description="Model tokens reported, paid or not")
    max_spend: Money | None = Field(None, description="Money that agents report, paid or not")
    stop_early: bool = Field(False, description="Pause if most of any 50 tasks in a row fail")


class Steer(StrictModel):
    """Changes a submission. `limit` also creates it, so that limits can precede its tasks."""

    submission: Id
    action: Literal["limit", "pause", "resume", "cancel", "retry"]
    limits: Limits = Field(Limits(), description="For `limit`: only the fields given change")
    statuses: list[Literal["failed", "disputed", "cancelled"]] = Field(
        ["failed"], max_length=3, description="For `retry`: which tasks get a new revision"
    )


class TaskRate(Message):
    """What one more task would use of an agent, were none of its answers held."""

    runs: float
    credits: float
    tokens: float
    spend: float | None


class AgentShare(Message):
    """What one agent's runs cost, paid or not, and how its answers compared with the outcomes."""

    answers: int = Field(0, description="Checked ones, to tasks that were accepted or disputed")
    agreed: int = Field(0, description="Those of them that an outcome bore out")
    earned: int = 0
    runs: int = Field(0, description="Calls of its handler, failed ones included")
    reused: int = Field(0, description="Answers that it gave again without a run")
    asked: int = Field(0, description="Credits, for all of its runs")
    tokens: int = Field(0, description="As reported, believed or not")
    unpriced_tokens: int = Field(0, description="Those for which it reported no money")
    spend: float | None = Field(None, description="As reported, believed or not")
    per_task: TaskRate | None = Field(None, description="Unknown if it has made no run")


class RowTally(Message):
    """The rows of a submission's file, or else its tasks without their children.

    While its own tasks are under way, only those are counted, of the `total`.
    """

    total: int = 0
    counts: dict[str, int] = Field(default_factory=dict, description="By their tasks' status")
    missing: int = Field(0, description="Never submitted, as the upload was cut off")
    untried: int = Field(0, description="Left out of a trial")
    flagged: int = 0
    auditing: int = 0
    main_error: TaskError | None = Field(None, description="One of the commonest class")
    main_error_count: int = 0


class SubmissionView(Message):
    name: str
    requester: str
    counts: dict[str, int] = Field(description="Tasks by status")
    child_counts: dict[str, int] = Field(
        default_factory=dict, description="Those of them that are children of a `for_each`"
    )
    limits: Limits
    spent: int
    reserved: int = Field(description="Credits set aside for rounds under way and for disputes")
    reserved_for_disputes: int = 0
    wasted: int = Field(0, description="Credits that were asked for the work on failed tasks")
    runs: int
    reused: int = Field(0, description="Answers that were given again without a run")
    tokens: int
    doubted_tokens: int = Field(0, description="Reported beyond belief, and left out of `tokens`")
    spend: float | None = Field(None, description="Money, unless no agent has reported any")
    doubted_spend: float = Field(0, description="Reported beyond belief, and left out of `spend`")
    tried: int = Field(0, description="The ended tasks that each `per_task` is the average of")
    audits: int = Field(description="Accepted results that are being checked again")
    paused: bool
    stopped: str | None = Field(description="Why nothing more will happen until someone acts")
    changing: bool = Field(description="A cancel or retry is still working through its tasks")
    agents: dict[str, AgentShare]
    state: str = Field("", description="`completed` only if every row has a result that stands")
    state_reason: str | None = Field(None, description="What keeps it from being completed")
    rows: RowTally = Field(default_factory=RowTally)
    capability: str | None = Field(None, description="That of its first task")
    created_at: datetime | None = Field(None, description="When its first task came")

    @property
    def row_counts(self) -> dict[str, int]:
        """By status, the tasks that were submitted, and so without their children."""
        return {status: n - self.child_counts.get(status, 0) for status, n in self.counts.items()}
