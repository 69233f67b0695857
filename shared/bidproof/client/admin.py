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
    """Is `Client.operations`."""

    def __init__(self, send: Callable[..., Awaitable[Any]]) -> None:
        self._send = send

    async def diagnose(self) -> list[Condition]:
        diagnosis: Diagnosis = await self._send("diagnose", Diagnose(), Diagnosis)
        return diagnosis.services

    async def replay(self, service: str, id: str) -> None:
        """Apply a message that was set aside. If it fails again, it stays there."""
        await self._send("replay", Replay.from_python({"service": service, "id": id}), Done)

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
            page = await self._send(verb, request, reply)
            count += int(page.count)
            if page.next is None:
                return count
            request = request.model_copy(update={cursor: page.next})
