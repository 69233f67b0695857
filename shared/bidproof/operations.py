"""What an admin asks about the services themselves."""

from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import Any

from pydantic import Field

from bidproof.models import Id, Message, Name, Written
from bidproof.replies import Done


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
