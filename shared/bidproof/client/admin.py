"""Diagnoses the services, replays what they set aside, and prunes."""

from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import Any

from bidproof.protocol.admin import (
    Condition,
    Diagnose,
    Diagnosis,
    Prune,
    PrunedFiles,
    PrunedTasks,
    PruneFiles,
    Replay,
)
from bidproof.protocol.base import Message
from bidproof.protocol.replies import Done


class Operations:
    """An admin's tools for looking after the services. Reach them as `client.operations`."""

    def __init__(self, send: Callable[..., Awaitable[Any]]) -> None:
        self._send = send

    async def diagnose(self) -> list[Condition]:
        """Return each service's problems with their remedies, and the messages it has set aside.

        A service sets a message aside when handling it fails, so that other work can go on.
        """
        diagnosis: Diagnosis = await self._send("diagnose", Diagnose(), Diagnosis)
        return diagnosis.services

    async def replay(self, service: str, id: str) -> None:
        """Have a service handle a message that it set aside. If that fails, the message stays.

        `diagnose` gives the ids. Raises `NotFound` if the service or the message is unknown.
        """
        await self._send("replay", Replay.from_python({"service": service, "id": id}), Done)

    async def prune(self, before: datetime) -> tuple[int, int]:
        """Erase the inputs, outputs and files of tasks that ended before a time, for good.

        `before` needs a time zone. Returns how many tasks, and how many files, were pruned.
        """
        tasks = await self._pages(
            "prune", Prune.from_python({"before": before}), "start", PrunedTasks
        )
        return tasks, await self._pages(
            "prune_files", PruneFiles(before=before), "after", PrunedFiles
        )

    async def _pages(self, verb: str, request: Message, cursor: str, reply: type[Message]) -> int:
        count: int = 0
        while True:
            page = await self._send(verb, request, reply)
            count += int(page.count)
            if page.next is None:
                return count
            request = request.model_copy(update={cursor: page.next})
