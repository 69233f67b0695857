"""Notices, while a batch runs, that its `verify.confidence` is out of reach."""

from bidproof.batch.batch import Batch
from bidproof.client.client import Client
from bidproof.protocol.reach import reach_in
from bidproof.protocol.requests import Progress
from bidproof.protocol.views import Reason


class ReachWatch:
    def __init__(self, client: Client, batch: Batch) -> None:
        self._client = client
        self._submission = batch.submission
        self._applies = any(terms.verify.confidence for terms in batch.demands)
        self._disputed = 0
        self._advice: str | None = None

    async def reasons(self, progress: Progress) -> list[Reason]:
        """What the newest dispute says, since the reach moves as known answers come in."""
        disputed = progress.counts.get("disputed", 0)
        if self._applies and disputed != self._disputed:
            self._advice = await self._newest_advice()
            self._disputed = disputed
        return [Reason(kind="routine", text=self._advice)] if self._advice else []

    async def _newest_advice(self) -> str | None:
        page = await self._client.task_page(status="disputed", submission=self._submission, limit=1)
        error = (await self._client.get(page.tasks[0].id)).error if page.tasks else None
        return reach_in(error.message) if error else None
