"""What an admin asks of the services themselves."""

from datetime import datetime

from pydantic import Field

from bidproof.protocol.base import Id, Message, Name, StrictModel
from bidproof.protocol.requests import Position
from bidproof.protocol.tasks import Moment


class Diagnose(StrictModel):
    pass


class Ailment(Message):
    problem: str
    remedy: str


class SetAsideMessage(Message):
    """A message that made a rule or a write fail. Its body stays in the service's database."""

    service: str
    id: str
    at: datetime
    source: str
    reason: str


class Condition(Message):
    service: str
    ailments: list[Ailment]
    set_aside: list[SetAsideMessage] = Field(default_factory=list, description="The oldest 100")


class Diagnosis(Message):
    services: list[Condition]


class Replay(StrictModel):
    service: Name
    id: Id


class Prune(StrictModel):
    """Prunes one page of the tasks that ended before a time."""

    before: Moment
    start: Position = Field(0, description="The `next` of the last reply")


class PrunedTasks(Message):
    count: int
    next: int | None


class PruneFiles(StrictModel):
    before: Moment
    after: str = Field("", pattern="^[0-9a-f]{0,64}$", description="The `next` of the last reply")


class PrunedFiles(Message):
    count: int
    next: str | None
