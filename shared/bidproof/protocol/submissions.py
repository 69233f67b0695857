"""A submission: a requester's batch of tasks, with its limits and what it has used."""

from typing import Annotated, Literal

from pydantic import Field

from bidproof.protocol.base import Id, Message, StrictModel

Amount = Annotated[int, Field(ge=0, le=10**15)]


class Limits(StrictModel):
    """Totals over the life of a submission. Work that one stops resumes when it is raised."""

    budget: Amount | None = Field(None, description="Credits paid")
    max_runs: Amount | None = Field(None, description="Runs and checks begun, paid or not")
    max_tokens: Amount | None = Field(None, description="Model tokens reported, paid or not")
    stop_early: bool = Field(False, description="Pause if most of the first 50 tasks fail")


class Steer(StrictModel):
    """Changes a submission. `limit` also creates it, so that limits can precede its tasks."""

    submission: Id
    action: Literal["limit", "pause", "resume", "cancel", "retry"]
    limits: Limits = Field(Limits(), description="For `limit`: only the fields given change")
    statuses: list[Literal["failed", "disputed", "cancelled"]] = Field(
        ["failed"], max_length=3, description="For `retry`: which tasks get a new revision"
    )


class AgentShare(Message):
    """How one agent's answers compared with the outcomes."""

    answers: int = 0
    agreed: int = 0
    earned: int = 0


class SubmissionView(Message):
    name: str
    requester: str
    counts: dict[str, int] = Field(description="Tasks by status")
    limits: Limits
    spent: int
    reserved: int = Field(description="Credits set aside for the rounds under way")
    runs: int
    tokens: int
    doubted_tokens: int = Field(0, description="Reported beyond belief, and left out of `tokens`")
    audits: int = Field(description="Accepted results that are being checked again")
    paused: bool
    stopped: str | None = Field(description="Why nothing more will happen until someone acts")
    changing: bool = Field(description="A cancel or retry is still working through its tasks")
    agents: dict[str, AgentShare]
