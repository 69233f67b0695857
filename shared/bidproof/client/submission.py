"""Steers a whole submission."""

import asyncio
from collections.abc import Sequence
from typing import Any

from bidproof.protocol.replies import Done
from bidproof.protocol.requests import OneSubmission
from bidproof.protocol.submissions import Steer, SubmissionView
from bidproof.transport.bus import Bus

_POLL_SECONDS = 0.05


class Submission:
    """Get one from `Client.submission`. Each method returns the submission as it then is."""

    def __init__(self, name: str, bus: Bus, patience: float) -> None:
        self.name = name
        self._bus = bus
        self._patience = patience

    async def get(self) -> SubmissionView:
        query = OneSubmission.from_python({"submission": self.name}).to_json()
        return await self._bus.request("submission", query, SubmissionView, patience=self._patience)

    async def limit(self, **limits: int | bool | None) -> SubmissionView:
        """Set `budget`, `max_runs`, `max_tokens` or `stop_early`. None lifts a limit."""
        return await self._steer("limit", limits=limits)

    async def pause(self) -> SubmissionView:
        """Start no more rounds. Those under way finish."""
        return await self._steer("pause")

    async def resume(self) -> SubmissionView:
        return await self._steer("resume")

    async def cancel(self) -> SubmissionView:
        """Cancel every task that is not final."""
        return await self._steer("cancel")

    async def retry(self, statuses: Sequence[str] = ("failed",)) -> SubmissionView:
        """Give each task with one of these statuses a new revision, and resume."""
        return await self._steer("retry", statuses=list(statuses))

    async def _steer(self, action: str, **arguments: Any) -> SubmissionView:
        steer = Steer.from_python({"submission": self.name, "action": action, **arguments})
        body = steer.model_dump_json(exclude_unset=True).encode()
        await self._bus.request("steer", body, Done, patience=self._patience)
        while (view := await self.get()).changing:
            await asyncio.sleep(_POLL_SECONDS)
        return view
