"""What an admin asks of the services themselves."""

from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import Any

from pydantic import Field

from bidproof.models import Id, Message, Name, Written
from bidproof.replies import Done
from bidproof.requests import Position
from bidproof.tasks import Moment


class Diagnose(Written):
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


class Replay(Written):
    service: Name
    id: Id


class Prune(Written):
    """Prunes one page of the tasks that ended before a time."""

    before: Moment
    start: Position = Field(0, description="The `next` of the last reply")


class PrunedTasks(Message):
    count: int
    next: int | None


class PruneFiles(Written):
    before: Moment
    after: str = Field("", pattern="^[0-9a-f]{0,64}$", description="The `next` of the last reply")


class PrunedFiles(Message):
    count: int
    next: str | None


class Operations:
    """Is `Client.operations`."""

    def __init__(self, say: Callable[..., Awaitable[Any]]) -> None:
        self._say = say

    async def diagnose(self) -> list[Condition]:
        diagnosis: Diagnosis = await self._say("diagnose", Diagnose(), Diagnosis)
        return diagnosis.services

    async def replay(self, service: str, id: str) -> None:
        """Apply a message that was set aside. If it fails again, it stays there."""
        await self._say("replay", Replay.from_python({"service": service, "id": id}), Done)

    async def prune(self, before: datetime) -> tuple[int, int]:
        """Erase the payloads of tasks that ended before a time. Count the tasks, and the files."""
        tasks = await self._pages(
            "prune", Prune.from_python({"before": before}), "start", PrunedTasks
        )
        return tasks, await self._pages(
            "prune_files", PruneFiles(before=before), "after", PrunedFiles
        )

    async def _pages(self, verb: str, request: Message, cursor: str, reply: type[Message]) -> int:
        count: int = 0
        while True:
            page = await self._say(verb, request, reply)
            count += int(page.count)
            if page.next is None:
                return count
            request = request.model_copy(update={cursor: page.next})
