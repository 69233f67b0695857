"""What requesters and admins ask of the market, and its replies."""

from typing import Annotated

from pydantic import Field

from bidproof.protocol.base import Capability, Id, Message, Name, StrictModel, Text
from bidproof.protocol.campaign_turns import TurnOf
from bidproof.protocol.files import FileRef, Sha256
from bidproof.protocol.limits import MAX_PAGE_ITEMS
from bidproof.protocol.principals import Registration
from bidproof.protocol.replies import Done
from bidproof.protocol.submissions import SubmissionView
from bidproof.protocol.tasks import Status, Task
from bidproof.protocol.views import (
    Account,
    AgentTasks,
    AgentView,
    Event,
    Involvement,
    Minute,
    Notice,
    Reason,
    TaskSummary,
    TaskView,
)
from bidproof.protocol.work import Offset

Position = Annotated[int, Field(ge=0, lt=2**63, strict=True)]
PageSize = Annotated[int, Field(ge=1, le=MAX_PAGE_ITEMS, strict=True)]
# One's own id or, for an admin, `requester/id`.
TaskName = Text


class Submit(StrictModel):
    """Adds all of these tasks, or none."""

    tasks: list[Task] = Field(max_length=MAX_PAGE_ITEMS)
    traceparent: Text | None = Field(None, description="The span that their traces go under")


class Submitted(Message):
    id: str
    status: str
    created: bool = Field(description="False if the ledger already had this task")
    was_pruned: bool = Field(False, description="Its result was erased, so it is done again")


class SubmitReply(Message):
    tasks: list[Submitted]


class Precheck(StrictModel):
    """Is refused just as a submit of tasks with these ids, needs and files would be."""

    fingerprints: dict[Id, Id] = Field(max_length=MAX_PAGE_ITEMS)
    needs: list[Id] = Field(max_length=MAX_PAGE_ITEMS)
    turns: list[TurnOf] = Field(default_factory=list, max_length=MAX_PAGE_ITEMS)
    files: list[FileRef] = Field(default_factory=list, max_length=MAX_PAGE_ITEMS)
    new_tasks: Position = Field(0, description="To hold against the limit of open tasks")
    new_bytes: Position = Field(0, description="Of their inputs, for the limit of stored bytes")


class Prechecked(Done):
    held: list[str] = Field(description="The ids that the ledger has, and would not add")


class OneTask(StrictModel):
    id: TaskName


class Cancellation(Message):
    won: bool = Field(description="False if the task had already ended in another way")
    status: str


class Retry(OneTask):
    revision: Position = Field(description="The one to supersede, so that a repeat is harmless")


class Retried(Message):
    revision: int
    status: str


class Get(StrictModel):
    ids: list[TaskName] = Field(max_length=MAX_PAGE_ITEMS)
    settled_only: bool = False
    with_terms: bool = False
    find_stuck: bool = Field(False, description="Also ask the services what they have failed on")
    count_endings: bool = False


class GetReply(Message):
    tasks: dict[str, TaskView]
    unknown: list[str]
    left_out: list[str] = Field(description="These did not fit: ask for them again")
    stuck: dict[str, str] = Field(default_factory=dict, description="Why these cannot go on")
    endings: int | None = Field(
        None, description="The number of the last `Ending`: `own` for a requester, and else `all`"
    )


class ListTasks(StrictModel):
    status: Status | None = None
    capability: Capability | None = None
    submission: Id | None = None
    requester: Name | None = None
    search: TaskName | None = Field(None, description="The beginning of the id, or `requester/id`")
    needs: TaskName | None = Field(None, description="Only those that need this task")
    agent: Name | None = Field(None, description="Only settled tasks that it did or checked")
    involvement: Involvement | None = Field(None, description="With `agent`: narrows that down")
    before: Position | None = None
    limit: PageSize = 100


class TaskPage(Message):
    tasks: list[TaskSummary] = Field(description="Newest first")
    next: int | None = Field(description="Pass as `before` for the next page")


class AskActivity(StrictModel):
    minutes: int = Field(60, ge=1, le=24 * 60)


class Activity(Message):
    minutes: list[Minute]


class AskProgress(StrictModel):
    submission: Id | None = None
    requester: Id | None = Field(None, description="For an admin: only this one's tasks")


class OneSubmission(StrictModel):
    submission: Id


class ListSubmissions(StrictModel):
    after: Id | None = None
    everyone: bool = Field(False, description="For an admin: those of every requester")
    after_requester: Id | None = Field(None, description="With `everyone`: whose `after` is")


class SubmissionPage(Message):
    submissions: list[SubmissionView] = Field(description="By name")


class ListAccounts(StrictModel):
    pass


class AccountList(Message):
    accounts: list[Account]


class Download(StrictModel):
    """Asks for a chunk of a file of a task, or of one of its answers."""

    id: TaskName
    sha256: Sha256
    offset: Offset = 0


class Progress(Message):
    """How far a set of tasks has come."""

    counts: dict[str, int] = Field(description="Tasks by status")
    waiting: list[Reason] = Field(description="Why some of them wait")


class ListEvents(StrictModel):
    after: Position = 0
    task: TaskName | None = None


class EventPage(Message):
    events: list[Event]


class FetchNotices(StrictModel):
    received: list[Position] = Field(default_factory=list, max_length=MAX_PAGE_ITEMS)


class NoticePage(Message):
    notices: list[Notice]


class ListAgents(StrictModel):
    refresh: Capability | None = Field(
        None, description="First have the agents of this capability make their offers anew"
    )


class AgentList(Message):
    agents: list[AgentView]


class CountAgentTasks(StrictModel):
    """Counts the tasks that each agent has had to do with."""


class AgentTaskCounts(Message):
    agents: dict[str, dict[str, AgentTasks]] = Field(description="By agent, then by capability")


class Enroll(Registration, StrictModel):
    """Registers a key under a name. With the same key and role, it updates the registration."""


class Enrolled(Message):
    jwt: str


class Revoke(StrictModel):
    name: Name
