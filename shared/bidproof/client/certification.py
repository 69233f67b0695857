"""The ledger's verbs for certifying a submission. `bidproof.batch.certify` drives them."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from itertools import count
from typing import Any

from bidproof.certificates import requests
from bidproof.certificates.records import AttemptPlan, Certification, Frozen, Goal, RowReview
from bidproof.certificates.requests import MAX_RULINGS, Proofs, RowVerdict
from bidproof.protocol.base import Message
from bidproof.protocol.limits import MAX_PAGE_ITEMS, MIB
from bidproof.protocol.replies import Done
from bidproof.protocol.requests import Get, GetReply
from bidproof.protocol.views import TaskView


class CertificationVerbs:
    def __init__(self, send: Callable[..., Awaitable[Any]], submission: str) -> None:
        self._send = send
        self._submission = submission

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
            place = {"attempt": attempt, "page": page}
            reply = await self._ask("frozen", requests.AskFrozen, requests.FrozenPage, **place)
            rows += reply.rows
            if len(reply.rows) < MAX_PAGE_ITEMS:
                break
        return rows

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
        pairs = list(result_hashes.items())
        for start in range(0, len(pairs), MAX_RULINGS):
            page = dict(pairs[start : start + MAX_RULINGS])
            await self._ask("let_stand", requests.LetStand, Done, result_hashes=page)

    async def close(self) -> None:
        await self._ask("close_attempts", requests.CloseAttempts, Done)

    async def proofs(self) -> Proofs:
        found: Proofs = await self._ask("attempt_proofs", requests.AskCertification, Proofs)
        return found

    async def _ask(
        self, verb: str, model: type[Message], reply: type[Message], **fields: Any
    ) -> Any:
        request = model.from_python({"submission": self._submission, **fields})
        return await self._send(verb, request, reply)
