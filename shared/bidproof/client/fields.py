"""The keywords that the client's methods take, spelled out for editors and type checkers.

Each class mirrors a model, which has the defaults and does the checking when the call is made.
"""

from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, Required, TypedDict

from pydantic import BaseModel

from bidproof.campaigns.plan import DeclaredLane, Todo
from bidproof.decisions.definition import Option
from bidproof.decisions.definition import Status as DecisionStatus
from bidproof.decisions.views import NotificationStatus
from bidproof.protocol.campaign_turns import TurnOf
from bidproof.protocol.files import FileRef
from bidproof.protocol.tasks import Reuse, Status, Verify
from bidproof.protocol.views import Involvement


class TaskFields(TypedDict, total=False):
    """The fields of a `Task` besides its capability and input."""

    id: str
    """Unique among your tasks. One is generated if you give none."""
    needs: list[str]
    """The ids of tasks that must be accepted first. The handler gets their results."""
    for_each: str | None
    """A JSON pointer to a list in its one need's output. Each item becomes a child's input."""
    approval: str | None
    """A question for a person. The task stays blocked until they approve it."""
    parent: str | None
    """The id of the task that this one contributes to."""
    objective: str | None
    """The goal, in words."""
    submission: str | None
    """The batch that it joins, which can be limited, paused or cancelled as a whole."""
    min_score: float
    """The lowest score, from 0 to 1, that an agent may have for the capability."""
    max_price: int | None
    """The most credits to pay for one run or one verification."""
    agent: str | None
    """The only agent that may win it."""
    pool: str | None
    """Only agents of this pool see it."""
    reference: str | None
    """An agent that must neither run nor check it, since it is to review the batch."""
    reuse: Reuse | dict[str, Any] | None
    """Lets agents repeat answers that they have kept. Batches set it."""
    priority: int
    """Among your own tasks, higher goes first."""
    timeout: float
    """The seconds that one run may take."""
    deadline: datetime | str | None
    """When to give up: a time with its zone, or text such as `2030-01-31T17:00:00Z`."""
    max_rounds: int
    """How many auctions to hold before giving up."""
    output_schema: dict[str, Any] | type[BaseModel] | None
    """A JSON Schema that the output must meet, or a pydantic class that gives one."""
    files: Mapping[str, str | Path | FileRef | dict[str, Any]]
    """Attachments by name: each a path to upload, or a `FileRef` from `Client.upload`."""
    expected: Any
    """The right output, if you know it. No agent sees it, and no other answer is accepted."""
    campaign: TurnOf | dict[str, Any] | None
    """Makes it a turn of a campaign: that campaign's `id`, a `lane` and a `round`."""
    verify: Verify | dict[str, Any]
    """How the result is checked. By default two other agents recompute it."""


class TaskQuery(TypedDict, total=False):
    status: Status | None
    capability: str | None
    submission: str | None
    requester: str | None
    search: str | None
    """The beginning of the id, or of `requester/id`."""
    needs: str | None
    """Only the tasks that need this one."""
    agent: str | None
    """Only the settled tasks that this agent did or checked."""
    involvement: Involvement | None
    before: int | None
    """The `next` of the previous page."""
    limit: int


class EventQuery(TypedDict, total=False):
    after: int
    """The `cursor` of the last event that you have."""
    task: str | None


class LimitFields(TypedDict, total=False):
    budget: int | None
    """The most credits to pay, or to reserve for disputed tasks."""
    max_runs: int | None
    """The most runs and checks to begin, paid or not."""
    max_tokens: int | None
    """The most model tokens that agents may report, paid or not."""
    max_spend: float | None
    """The most money that agents may report, paid or not, in the currency of their prices."""
    stop_early: bool
    """Pause if most of any 50 tasks in a row fail."""


class PlanFields(TypedDict, total=False):
    lanes: Sequence[DeclaredLane | dict[str, Any]]
    """A list of who takes part. Each has an `agent_id`, a `lane_id` and maybe a `role_id`."""
    baseline_metric: float | None
    """The value to beat."""
    lower_is_better: bool
    required_full_participation_round_count: int | None
    """How many turns every agent must complete."""
    required_holdout_improvement_count: int | None
    """How many times the holdout metric must improve."""


class TurnFields(TypedDict, total=False):
    id: str
    """Give one, and reporting the same turn again changes nothing."""
    selected_todo_id: str | None
    selected_action: str | None
    executed: bool
    completion_status: str | None
    dev_metric: float | None
    holdout_metric: float | None
    successor_todos: Sequence[Todo | dict[str, Any]]
    """A list of the work left for later turns. Each has at least a `todo_id`."""


class _DefinitionFields(TypedDict, total=False):
    summary: str
    options: Sequence[Option | dict[str, Any]]
    """A list of the choices. Each has an `id`, a `label` and maybe a `description`."""
    requires_authorization: bool
    """A response must be reviewed in a separate call, so `respond_and_accept` is refused."""
    task_id: str | None
    """The task that it is about."""
    supersedes_id: str | None
    """The earlier decision that it replaces."""


class DecisionFields(_DefinitionFields, total=False):
    id: str
    title: Required[str]
    question: Required[str]


class _WriteFields(TypedDict, total=False):
    expected_revision: Required[int]
    """The `revision` of the decision as you read it."""
    idempotency_key: str
    """A repeat with the same key changes nothing, and gets the first reply."""


class PatchFields(_WriteFields, _DefinitionFields, total=False):
    reason: Required[str]
    title: str
    question: str


class ResponseFields(_WriteFields, total=False):
    option_id: str | None
    text: str
    output: Any
    """In a dispute, the right output, in place of an option. None counts as an output."""
    fields: dict[str, Any]
    """In a dispute about fields, the right value of each, as in `{"/total": 12.5}`."""


class ReviewFields(_WriteFields, total=False):
    verdict: Required[Literal["accept", "reconsider"]]
    reason: Required[str]
    impact: str
    execution_plan: str
    response_id: str | None
    """The response that you read. The review is refused if another has replaced it."""


class CompletionFields(_WriteFields, total=False):
    conclusion: Required[str]
    handoff: str
    evidence: list[str]


class ArchiveFields(_WriteFields, total=False):
    thread_id: Required[str]
    evidence: list[str]
    """Where the thread is kept."""


class BindingFields(_WriteFields):
    consultant: str
    """The name of an enrolled agent."""
    thread_id: str
    """Your name for the conversation. No other decision may use it."""


class MessageFields(TypedDict, total=False):
    client_key: str
    """A repeat with the same key changes nothing, and gets the first message."""


class QuestionFields(MessageFields, total=False):
    consultant: str | None
    """If given, the message is refused unless this is the decision's consultant."""
    thread_id: str | None
    """If given, the message is refused unless this is the decision's thread."""


class PageQuery(TypedDict, total=False):
    cursor: int | None
    """The `next` of the previous page."""
    limit: int


class DecisionQuery(PageQuery, total=False):
    status: DecisionStatus | None
    attention: bool
    """Only those that wait for a response: `open` or `needs_reconsideration`."""
    task_id: str | None
    submission: str | None
    oldest_first: bool


class NotificationQuery(PageQuery, total=False):
    status: NotificationStatus | None
    decision_id: str | None
