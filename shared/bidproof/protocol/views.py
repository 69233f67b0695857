"""What the market shows of its tasks and agents."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, Literal, Self

from pydantic import Field

from bidproof.protocol.approvals import WAITING, Approval
from bidproof.protocol.base import Message
from bidproof.protocol.files import FileRef
from bidproof.protocol.principals import Principal
from bidproof.protocol.tasks import SETTLED
from bidproof.protocol.work import RunProgress

# What an agent has had to do with a task. The last two say what became of its result.
Involvement = Literal["did", "checked", "rejected", "corrected"]


class TaskError(Message):
    """Why a task failed or is disputed."""

    failure_class: str
    message: str


class Reason(Message):
    """Why some tasks are not settled yet."""

    kind: str = Field(
        description="`running`: a handler's progress. `routine`: it passes by itself. "
        "`limit`: a pause, a limit or an approval holds them. "
        "`stuck`: an agent or a service is lacking"
    )
    text: str
    overdue: bool = Field(
        False, description="Verifiers have stopped, or been lacking for all of `verify.wait`"
    )
    stopped: bool = Field(False, description="The agents that are needed say that they cannot work")
    submissions: tuple[str, ...] = Field((), description="Some that it holds, as `requester/name`")


class Answer(Message):
    """What one agent said."""

    agent: str
    owner: str
    round: int
    output: Any
    files: dict[str, FileRef] = Field(default_factory=dict)
    result_hash: str
    is_typed: bool = Field(False, description="No agent gave it as an answer to this task")


class ResultReview(Message):
    """What one reviewer said of the result of a round."""

    agent: str
    round: int
    approved: bool
    evidence: str


class Child(Message):
    """The task that does one item of a `for_each`."""

    id: str
    status: str
    basis: str | None = None
    confidence: float | None = None
    auditing: bool = False
    flagged: bool = False
    pruned: bool = False
    cost: int = 0


class TaskSummary(Message):
    """Where a task stands."""

    id: str
    requester: str
    capability: str
    status: str
    round: int
    revision: int
    agent: str | None = None
    basis: str | None = None
    confidence: float | None = Field(None, description="That its result, or best answer, is right")
    auditing: bool = Field(False, description="Accepted, but being checked again")
    flagged: bool = Field(False, description="A result that it rests on was corrected since")
    pruned: bool = Field(False, description="Its input, answers and files have been erased")
    cost: int = 0
    error: TaskError | None = None
    submission: str | None = None
    waiting: str | None = Field(None, description="Why the task waits, if it does")
    approval: Approval | None = Field(None, description="Once it has been asked for")
    progress: RunProgress | None = Field(None, description="What its handler last reported")

    @property
    def settled(self) -> bool:
        """Whether the task is final or disputed."""
        return self.status in SETTLED

    @property
    def awaits_approval(self) -> bool:
        """Whether it is blocked on a decision that a person has yet to make."""
        return self.approval is not None and self.approval.status == WAITING


class TaskView(TaskSummary):
    """A task with its input and, once it is settled, what the agents answered."""

    input: Any = None
    output: Any = None
    files: dict[str, FileRef] = Field(default_factory=dict)
    output_files: dict[str, FileRef] = Field(default_factory=dict)
    result_hash: str | None = None
    reviews: list[ResultReview] = Field(default_factory=list)
    verifiers: list[str] = Field(default_factory=list)
    answers: list[Answer] = Field(default_factory=list, description="Given where they differ")
    best_answer: Answer | None = Field(None, description="Under `confidence` or `by_field`")
    contested: list[str] = Field(default_factory=list, description="Fields that no vote settled")
    field_agreement: dict[str, float] = Field(
        default_factory=dict, description="Under `by_field`, the share of answers that gave each"
    )
    unverified: list[str] = Field(default_factory=list, description="Parts nobody voted on")
    is_known: bool = Field(False, description="A known answer, person or reviewer bears it out")
    terms: dict[str, Any] | None = Field(None, description="If they were asked for")
    baseline: str | None = None
    needs: list[str] = Field(default_factory=list)
    dependants: list[str] = Field(default_factory=list, description="The first 100 that need it")
    dependant_count: int = Field(0, description="Of all that need it")
    parent: str | None = None
    objective: str | None = None
    for_each: str | None = None
    children: list[Child] = Field(default_factory=list, description="In the order of their items")
    children_by_basis: dict[str, int] = Field(
        default_factory=dict, description="One with no result counts under its status"
    )


class Event(Message):
    """One step in the life of a task. Pass `cursor` to `Client.events` to resume after it."""

    cursor: int
    at: datetime
    requester: str
    task: str
    type: str
    status: str
    revision: int
    round: int
    detail: dict[str, Any]


class EndingNumbers(Message):
    """Each rises by one with every `Ending`, so a gap shows that one was missed."""

    own: int = Field(description="Among the requester's")
    all: int


class Ending(Event):
    """A live event of the type `accepted`, `disputed`, `failed` or `cancelled`."""

    endings: EndingNumbers | None = None
    is_told: bool = Field(False, description="Its requester is sent the task among `results`")


class ToldResult(Message):
    endings: EndingNumbers
    view: TaskView


class ToldResults(Message):
    """Small tasks that were just accepted. The gateway hears events, so those hold no output."""

    work: list[ToldResult]


class Notice(Message):
    """Tells an owner that a result of one of its agents was accepted."""

    number: int
    at: datetime
    agent: str
    requester: str
    task: str
    parent: str | None
    objective: str | None
    baseline: str


class Reliability(Message):
    """The chance that an agent's answer is right, and the interval that it lies in."""

    mean: float
    low: float
    high: float


class AgentTasks(Message):
    """How many settled tasks an agent has had to do with: a requester's own, or else all."""

    did: int = Field(0, description="It won the task and delivered a result")
    checked: int = Field(0, description="It recomputed or reviewed another's result")
    accepted: int = Field(0, description="Its answer stands as the result")
    rejected: int = 0
    corrected: int = Field(0, description="Its answer was accepted, and withdrawn later")
    caught: int = Field(0, description="The times that it was trusted and then shown wrong")


class CapabilityView(Message):
    """An agent's offer and record for one capability."""

    score: float
    offered: bool
    price: int | None
    review_price: int | None
    version: str | None = None
    build: str | None = Field(None, description="Changes with whatever could change its answers")
    is_first_build: bool = False
    stopped: str | None = Field(None, description="Why it takes no work for now, in its own words")
    input_fields: list[str] = Field(default_factory=list, description="Every input must have these")
    accepted: int
    rejected: int
    failed: int
    reliability: Reliability | None
    trend: list[tuple[datetime, Reliability]] = Field(description="Oldest first")
    throttled: bool
    tasks: AgentTasks | None = Field(None, description="If they were asked for")


class AgentView(Message):
    principal: Principal
    online: bool
    slots: int
    held: int
    capabilities: dict[str, CapabilityView]

    def with_tasks(self, by_capability: Mapping[str, AgentTasks]) -> Self:
        capabilities = {
            name: view.model_copy(update={"tasks": by_capability.get(name, AgentTasks())})
            for name, view in self.capabilities.items()
        }
        return self.model_copy(update={"capabilities": capabilities})


class Account(Message):
    """`requester:<name>` pays and `agent:<name>` earns. All balances add up to 0."""

    name: str
    owner: str
    balance: int


class Minute(Message):
    """What happened in one minute."""

    at: datetime
    submitted: int = 0
    accepted: int = 0
    failed: int = 0
    disputed: int = 0
    verdicts: int = 0
    agreeing: int = 0
    cost: int = 0
    backlog: int = Field(0, description="Tasks that were not settled when it ended")
