"""What agents and the market say to each other."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from bidproof.protocol.base import Capability, Credits, Id, Message, Seconds
from bidproof.protocol.files import FileRef, Files, Sha256
from bidproof.protocol.json_values import sha256, storable
from bidproof.protocol.limits import MAX_FILE_BYTES
from bidproof.protocol.money import Billionths
from bidproof.protocol.principals import Principal
from bidproof.protocol.schemas import Schema
from bidproof.protocol.tasks import FailureClass

Count = Annotated[int, Field(ge=0, le=100_000, strict=True)]
Tokens = Annotated[int, Field(ge=0, le=10**9, strict=True, description="Model tokens used")]
Spend = Annotated[
    Billionths | None, Field(description="Money that the run cost, if the agent knows its prices")
]
MAX_EXTRA_CALLS = 3
ExtraCalls = Annotated[
    int,
    Field(ge=0, le=MAX_EXTRA_CALLS, strict=True, description="To a model. Each counts as a run"),
]
Offset = Annotated[int, Field(ge=0, le=MAX_FILE_BYTES, strict=True)]
Storable = Annotated[str, AfterValidator(storable)]
Holding = Annotated[dict[Id, Literal["running", "queued"]], Field(max_length=100_000)]


def work_id(auction: str, task: str, round: int, agent: str) -> str:
    return "work:" + sha256(f"{auction}|{task}|{round}|{agent}".encode())[:20]


def is_current(answered_by: str, offered: str) -> bool:
    """Whether an answer of one build stands for another.

    A handler that is first seen to depend on more adds a dot and a suffix to its build. The answers
    that it gave before then did not depend on that.
    """
    return offered == answered_by or offered.startswith(f"{answered_by}.")


class Quote(Message):
    """An agent's terms for one capability."""

    slots: Count
    price: Credits | None = Field(
        description="Of one run or recomputation; null if it only reviews"
    )
    review_price: Credits | None = Field(None, description="Of one review; null if it does none")
    seconds: Seconds = Field(0, description="How long a run is expected to take")
    ask: bool = Field(False, description="Send announcements, and take only sealed bids")
    version: Id = "1"
    build: Id | None = Field(
        None, description="Changes with whatever could change its answers. Without it, `version`"
    )
    is_first_build: bool = Field(False, description="The agent knows of no earlier build")
    input_fields: list[Id] = Field(
        default_factory=list, max_length=1000, description="Those that every input must have"
    )
    queue: Count = Field(0, description="Jobs it will hold beyond its slots, as they are quick")
    stopped: Storable | None = Field(None, description="Why it can take no work, if it cannot")


class RunProgress(Message):
    """How far a long run has come. Only the task's requester sees it."""

    fraction: float | None = Field(None, ge=0, le=1)
    message: Storable = ""


class Offer(Message):
    """An agent's heartbeat: what it offers, and the work that it holds."""

    process: Id = Field(description="New each time the agent's program starts")
    slots: Count = Field(description="Jobs run at once. 0 while it shuts down")
    capabilities: dict[Capability, Quote] = Field(max_length=1000)
    awards: Holding = Field(default_factory=dict)
    verifications: Holding = Field(default_factory=dict)
    progress: dict[Id, RunProgress] = Field(default_factory=dict, description="By work id")
    packs: bool = Field(False, description="Tell it `awards` and `verifications`, not each alone")
    isolates: bool = Field(False, description="It does work that is marked `alone` by itself")
    alone: Id | None = Field(None, description="Such work, while nothing else runs")


class ModelCall(Message):
    """One request to a model, for the task's trace."""

    model: Id
    seconds_ago: Seconds = Field(description="When it began, before this report was made")
    seconds: Seconds
    tokens: Tokens = 0
    failed: bool = False


MAX_MODEL_CALLS = 16
ModelCalls = Annotated[
    list[ModelCall], Field(max_length=MAX_MODEL_CALLS, description="Only if the market wants them")
]


class Welcome(Message):
    """The reply to an offer."""

    heartbeat_seconds: float
    lease_seconds: float
    principal: Principal
    wants_model_calls: bool = Field(False, description="The market exports traces")


class Brief(Message):
    """What an agent may know of a task."""

    requester: str
    task: str
    round: int
    capability: str
    input: Any
    input_hash: str
    input_omitted: bool = Field(False, description="The input is large: `fetch` it")
    files: dict[str, FileRef] = Field(default_factory=dict)
    output_schema: Schema | None = None
    parent: str | None = None
    objective: str | None = None
    min_score: float = 0
    max_price: int | None = None
    timeout: float
    row: str | None = Field(
        None, description="If set, a kept answer to this row may be given again"
    )
    fresh: str | None = Field(None, description="But only one that was given under this same text")


class Announcement(Brief):
    """A task up for auction."""

    auction: str


class Bid(Message):
    """A sealed answer to an announcement."""

    auction: Id
    price: Credits | None = Field(description="Null to pass")
    seconds: Seconds = 0


class Lineage(Message):
    """Names the accepted result of a task that another one needs."""

    id: str
    result_hash: str


class Award(Message):
    """Gives a task to the agent that won its auction."""

    deployment: str
    auction: str
    task: str
    round: int
    agent: str
    process: str
    price: int
    needs: list[Lineage]
    announcement: Announcement
    feedback: list[str] = Field(
        default_factory=list, description="Why reviewers rejected the last result"
    )
    alone: bool = Field(False, description="It may have killed a process: run nothing beside it")
    one_call: bool = Field(False, description="Runs are limited, so make no `extra_calls`")


class Verification(Award):
    """Asks an agent to check a task. Its `auction` names the draw."""

    method: str = Field(description="`recompute` or `review`")
    result_hash: str | None = Field(None, description="For a review: the result to `fetch`")


class Cancel(Message):
    """Tells an agent to stop work that it no longer holds."""

    work: list[str]


class Refresh(Message):
    """Asks an agent to send its offer now. One that does not is waited for until its heartbeat."""


class Signed(Message):
    """The fields that tie a signed answer to one run, so that it means nothing anywhere else."""

    deployment: str
    requester: str
    task: str
    round: int = Field(strict=True)
    agent: str
    auction: str
    work: Id
    input_hash: str
    needs: list[Lineage] = Field(default_factory=list)
    output: Any
    files: Files = Field(default_factory=dict, description="Each uploaded beforehand")
    tokens: Tokens = 0
    spend_billionths: Spend = None
    extra_calls: ExtraCalls = 0
    model_calls: ModelCalls = Field(default_factory=list)
    build: Id | None = Field(None, description="Of the handler that gave it")
    reused: bool = Field(False, description="It was kept from earlier work, and no handler ran")


class Result(Signed):
    kind: Literal["result"]


class Verdict(Signed):
    """A recomputation's own output or, for a review, a `Review` as the output."""

    kind: Literal["verdict"]
    result_hash: str | None = Field(None, description="For a review: as the request gave it")


class Review(Message):
    """A reviewer's judgement of a result."""

    approved: bool = Field(strict=True)
    evidence: Storable = Field("", description="The reasons, which the next executor is given")


class FailureReport(Message):
    """Gives work back, undone."""

    work: Id
    stage: Literal["execution", "verification"]
    failure_class: FailureClass
    message: Storable
    tokens: Tokens = 0
    spend_billionths: Spend = None
    retry_after: Seconds | None = Field(None, description="Not a fault: ask again this much later")
    cannot_do: bool = Field(False, description="This agent can never do this task: ask others")
    extra_calls: ExtraCalls = 0
    model_calls: ModelCalls = Field(default_factory=list)
    no_run: bool = Field(False, description="No handler or model was called, so it is no run")


class Fetch(Message):
    """Asks for a part of held work that did not travel with it."""

    work: Id
    part: Literal["input", "needs", "result", "file"]
    offset: Offset = Field(0, description="How many `needs`, or bytes of a `file`, to skip")
    sha256: Sha256 | None = Field(None, description="Which file")


class Need(Lineage):
    """The accepted result of a task that this one needs, and where it came from."""

    capability: str
    output: Any
    files: dict[str, FileRef] = Field(default_factory=dict)
    agent: str | None
    round: int
    basis: str


class Chunk(Message):
    data: str = Field("", description="Base64 of 1 MiB of a file, or of its remainder")


class Fetched(Chunk):
    """The reply to a `fetch`, with the fields of the part that was asked for."""

    input: Any = None
    needs: list[Need] = Field(default_factory=list, description="As many as fit in one message")
    output: Any = Field(None, description="Of the result under review")
    files: dict[str, FileRef] = Field(default_factory=dict, description="Of that result")


class Upload(Message):
    """One chunk of a file. Without `data`, it asks where to begin."""

    file: FileRef
    work: Id | None = Field(None, description="An agent uploads only for work that it holds")
    offset: Offset = 0
    data: str | None = None


class Uploaded(Message):
    complete: bool
    offset: int = Field(description="Where the next chunk starts")
