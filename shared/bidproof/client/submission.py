"""Steers a whole submission."""

import asyncio
from collections.abc import Sequence
from typing import Any, Unpack

from bidproof.client.fields import LimitFields
from bidproof.protocol.replies import Done
from bidproof.protocol.requests import OneSubmission
from bidproof.protocol.submissions import Steer, SubmissionView
from bidproof.transport.bus import Bus

_POLL_SECONDS = 0.05


class Submission:
    """A batch of your tasks: those that name one `submission`. See `Client.submission`.

    Each method returns the submission as it is afterwards. All but `limit` raise `NotFound` if it
    does not exist.
    """

    def __init__(self, name: str, bus: Bus, patience: float) -> None:
        self.name = name
        self._bus = bus
        self._patience = patience

    async def get(self) -> SubmissionView:
        """Return its tasks' counts by status, its limits, and what it has used of them."""
        query = OneSubmission.from_python({"submission": self.name}).to_json()
        return await self._bus.request("submission", query, SubmissionView, patience=self._patience)

    async def limit(self, **limits: Unpack[LimitFields]) -> SubmissionView:
        """Set limits on the submission's totals, creating it if it has no tasks yet.

        A limit that you leave out stays as it is, and None lifts one. Work that a limit has stopped
        goes on once the limit is raised.
        """
        return await self._steer("limit", limits=limits)

    async def pause(self) -> SubmissionView:
        """Start no more work until `resume`. Rounds that are under way finish."""
        return await self._steer("pause")

    async def resume(self) -> SubmissionView:
        """Go on after a pause, whether `pause` or `stop_early` caused it."""
        return await self._steer("resume")

    async def cancel(self) -> SubmissionView:
        """Cancel every task that is not final, and return once that is done.

        Raises `Conflict` while a `retry` of the submission is still working through its tasks.
        """
        return await self._steer("cancel")

    async def retry(self, statuses: Sequence[str] = ("failed",)) -> SubmissionView:
        """Start each task with one of these statuses again, and end any pause.

        `statuses` may hold `failed`, `disputed` and `cancelled`. Pruned tasks are skipped. Raises
        `Conflict` while a `cancel` of the submission is still working through its tasks.
        """
        return await self._steer("retry", statuses=list(statuses))

    async def _steer(self, action: str, **arguments: Any) -> SubmissionView:
        steer = Steer.from_python({"submission": self.name, "action": action, **arguments})
        body = steer.model_dump_json(exclude_unset=True).encode()
        await self._bus.request("steer", body, Done, patience=self._patience)
        while (view := await self.get()).changing:
            await asyncio.sleep(_POLL_SECONDS)
        return view
