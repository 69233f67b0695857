"""What agents and the market say to each other."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from bidproof.models import Capability, Credits, Id, Message, Seconds
from bidproof.principals import Principal
from bidproof.tasks import FailureClass
from bidproof.values import sha256, storable

Count = Annotated[int, Field(ge=0, le=100_000, strict=True)]
Holding = Annotated[dict[Id, Literal["running", "queued"]], Field(max_length=100_000)]


def work_id(auction: str, task: str, round: int, agent: str) -> str:
    return "work:" + sha256(f"{auction}|{task}|{round}|{agent}".encode())[:20]


class Quote(Message):
    """An agent's terms for one capability."""

    slots: Count
    price: Credits = Field(description="The standing price of one run, and of one verification")
    seconds: Seconds = Field(0, description="How long a run is expected to take")
    ask: bool = Field(False, description="Send announcements, and take only sealed bids")
    version: Id = "1"
    queue: Count = Field(0, description="Jobs it will hold beyond its slots, as they are quick")


class Offer(Message):
    """An agent's heartbeat: what it offers, and the work that it holds."""

    process: Id = Field(description="New each time the agent's program starts")
    slots: Count = Field(description="Jobs run at once. 0 while it shuts down")
    capabilities: dict[Capability, Quote] = Field(max_length=1000)
    awards: Holding = Field(default_factory=dict)
    verifications: Holding = Field(default_factory=dict)


class Welcome(Message):
    """The reply to an offer."""

    heartbeat_seconds: float
    lease_seconds: float
    principal: Principal


class Brief(Message):
    """What an agent may know of a task."""

    requester: str
    task: str
    round: int
    capability: str
    input: Any
    input_hash: str
    input_omitted: bool = Field(False, description="The input is large: `fetch` it")
    parent: str | None = None
    objective: str | None = None
    min_score: float = 0
    max_price: int | None = None
    timeout: float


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


class Verification(Award):
    """Asks an agent to check a task. Its `auction` names the draw."""

    method: str


class Cancel(Message):
    """Tells an agent to stop work that it no longer holds."""

    work: list[str]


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


class Result(Signed):
    kind: Literal["result"]


class Verdict(Signed):
    kind: Literal["verdict"]


class FailureReport(Message):
    """Gives work back, undone."""

    work: Id
    stage: Literal["execution", "verification"]
    failure_class: FailureClass
    message: Annotated[str, AfterValidator(storable)]
    retry_after: Seconds | None = Field(None, description="Not a fault: ask again this much later")


class Fetch(Message):
    """Asks for a part of held work that did not travel with it."""

    work: Id
    part: Literal["input", "needs"]
    offset: Count = Field(0, description="For `needs`: how many have been fetched already")


class Need(Lineage):
    """The accepted result of a task that this one needs, and where it came from."""

    capability: str
    output: Any
    agent: str | None
    round: int
    basis: str


class Fetched(Message):
    input: Any = None
    needs: list[Need] = Field(default_factory=list, description="As many as fit in one message")
