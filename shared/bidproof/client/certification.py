"""The ledger's verbs for certifying a submission. `bidproof.batch.certify` drives them."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from itertools import count
from math import ceil
from typing import Any

from bidproof.certificates import requests
from bidproof.certificates.records import AttemptPlan, Certification, Frozen, Goal, RowReview
from bidproof.certificates.requests import MAX_RULINGS, Proofs, RowVerdict
from bidproof.errors import Conflict
from bidproof.protocol.base import Message
from bidproof.protocol.limits import MAX_PAGE_ITEMS, MIB
from bidproof.protocol.replies import Done
from bidproof.protocol.requests import Get, GetReply
from bidproof.protocol.views import TaskView


class CertificationVerbs:
    def __init__(
        self, send: Callable[..., Awaitable[Any]], submission: str, requester: str | None = None
    ) -> None:
        self._send = send
        self._batch = {"submission": submission, "requester": requester}

    async def get(self) -> Certification:
        found: Certification = await self._ask(
            "certification", requests.AskCertification, Certification
        )
        return found

    async def aim(self, goal: Goal) -> None:
        await self._ask("aim", requests.Aim, Done, goal=goal)

    async def tasks(self, ids: Sequence[str]) -> list[TaskView]:
        """With their terms, in this order. One that is unknown is left out."""
        found: dict[str, TaskView] = {}
        for start in range(0, len(ids), MAX_PAGE_ITEMS):
            page = list(ids[start : start + MAX_PAGE_ITEMS])
            while page:
                reply: GetReply = await self._send("get", Get(ids=page, with_terms=True), GetReply)
                found |= reply.tasks
                page = reply.left_out
        return [found[id] for id in ids if id in found]

    async def open_attempt(self, number: int, plan: AttemptPlan, rows: Sequence[Frozen]) -> None:
        for page, start in enumerate(range(0, len(rows), MAX_PAGE_ITEMS)):
            own = list(rows[start : start + MAX_PAGE_ITEMS])
            await self._ask("freeze", requests.Freeze, Done, attempt=number, page=page, rows=own)
        await self._ask("open_attempt", requests.OpenAttempt, Done, number=number, plan=plan)

    async def frozen(self, attempt: int) -> list[Frozen]:
        rows: list[Frozen] = []
        for page in count():
            rows += (own := await self.frozen_page(attempt, page))
            if len(own) < MAX_PAGE_ITEMS:
                break
        return rows

    async def frozen_page(self, attempt: int, page: int) -> list[Frozen]:
        place = {"attempt": attempt, "page": page}
        reply: requests.FrozenPage = await self._ask(
            "frozen", requests.AskFrozen, requests.FrozenPage, **place
        )
        return reply.rows

    async def rows_digest(self) -> str:
        reply: requests.RowsDigest = await self._ask(
            "rows_digest", requests.AskCertification, requests.RowsDigest
        )
        return reply.digest

    async def reviews(self, total: int) -> list[RowReview]:
        found: list[RowReview] = []
        while len(found) < total:
            page = await self._ask(
                "row_reviews", requests.AskReviews, requests.ReviewPage, start=len(found)
            )
            if not page.reviews:
                break
            found += page.reviews
        return found[:total]

    async def review(self, verdicts: Sequence[RowVerdict]) -> None:
        page: list[RowVerdict] = []
        size = 0
        for number, verdict in enumerate(verdicts, 1):
            page.append(verdict)
            size += len(verdict.to_json())
            if len(page) == MAX_RULINGS or size > MIB or number == len(verdicts):
                await self._ask("review_rows", requests.ReviewRows, Done, verdicts=page)
                page, size = [], 0

    async def let_stand(self, result_hashes: Mapping[str, str]) -> None:
        """Raises unless the ledger, by repeating the rule, finds that they stand."""
        await self._ask("conclude_attempt", requests.Conclude, Done)
        last = (await self.get()).last_certifying()
        assert last
        attempt, left = last[1].number, dict(result_hashes)
        for page in range(ceil(last[1].rows / MAX_PAGE_ITEMS)):
            rows = await self.frozen_page(attempt, page)
            pairs = [(row.id, left.pop(row.id)) for row in rows if row.id in left]
            for start in range(0, len(pairs), MAX_RULINGS):
                own = {"page": page, "result_hashes": dict(pairs[start : start + MAX_RULINGS])}
                await self._ask("let_stand", requests.LetStand, Done, attempt=attempt, **own)
        if left:
            raise Conflict(f"{min(left)!r} is no row of the last attempt", reason="stale")

    async def close(self) -> None:
        await self._ask("close_attempts", requests.CloseAttempts, Done)

    async def proofs(self) -> Proofs:
        found: Proofs = await self._ask("attempt_proofs", requests.AskCertification, Proofs)
        return found

    async def _ask(
        self, verb: str, model: type[Message], reply: type[Message], **fields: Any
    ) -> Any:
        request = model.from_python(self._batch | fields)
        return await self._send(verb, request, reply)
