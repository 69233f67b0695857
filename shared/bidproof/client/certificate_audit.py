"""Holds what the ledger stores of certifications against the log, and repeats their rule."""

from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

from pydantic_core import from_json

from bidproof.certificates.progress import progress_of
from bidproof.certificates.records import (
    Attempt,
    Conclusion,
    Frozen,
    Logged,
    ReviewTally,
    digest_of,
    with_review,
)
from bidproof.client.certification import CertificationVerbs
from bidproof.errors import BidproofError, Unavailable
from bidproof.proofs.audit import Auditor
from bidproof.proofs.entries import TaskEntry, salted
from bidproof.proofs.messages import StoredEntry
from bidproof.protocol.limits import MAX_PAGE_ITEMS

_KINDS = ("attempt", "reviews", "conclusion", "closing")
_UNREADABLE = (BidproofError, ValueError, LookupError, TypeError)


@dataclass
class _Batch:
    """What the log has said of one, so far."""

    name: str
    verbs: CertificationVerbs
    attempts: list[Logged] = field(default_factory=list)
    # By kind.
    last: dict[str, Logged] = field(default_factory=dict)


class CertificateAuditor:
    """Is fed the entries in order. It holds the rows of one attempt at most."""

    def __init__(self, send: Callable[..., Awaitable[Any]], auditor: Auditor) -> None:
        self._send = send
        self._auditor = auditor
        self._batches: dict[tuple[str, str], _Batch] = {}
        self._page: tuple[object, list[Frozen]] = (None, [])

    async def take(self, stored: StoredEntry) -> None:
        try:
            fields = from_json(stored.entry)
            kind, basis = fields["kind"], fields.get("basis")
        except _UNREADABLE:
            return  # the auditor of the log reports it
        if kind in _KINDS:
            await self._report(self._of_batch(fields, stored), stored.index)
        elif basis == "certificate":
            await self._report(self._of_result(stored), stored.index)

    async def finish(self) -> None:
        for batch in self._batches.values():
            index = max((each.index for each in batch.last.values()), default=None)
            await self._report(self._of_what_is_kept(batch), index)

    async def _report(self, faults: AsyncIterator[str], index: int | None) -> None:
        try:
            async for fault in faults:
                self._auditor.find(fault, index)
        except Unavailable:
            raise
        except _UNREADABLE as error:
            self._auditor.find(f"its batch's certification cannot be read: {error}", index)

    def _batch(self, requester: str, submission: str) -> _Batch:
        verbs = CertificationVerbs(self._send, submission, requester)
        new = _Batch(f"batch {requester}/{submission}", verbs)
        return self._batches.setdefault((requester, submission), new)

    async def _of_batch(self, fields: dict[str, Any], stored: StoredEntry) -> AsyncIterator[str]:
        batch = self._batch(fields["requester"], fields["submission"])
        logged = batch.last[fields["kind"]] = Logged(index=stored.index, entry=stored.entry)
        if fields["kind"] == "attempt":
            batch.attempts.append(logged)
            attempt, salt = Attempt.from_json(stored.entry), (await batch.verbs.get()).salt
            if digest_of(salt, await batch.verbs.frozen(attempt.number)) != attempt.digest:
                yield f"{batch.name}: its frozen rows are not those of attempt {attempt.number}"
        elif fields["kind"] == "conclusion":
            said = Conclusion.from_json(stored.entry)
            rows = await batch.verbs.frozen(said.attempt)
            reviews = await batch.verbs.reviews(said.reviews)
            progress = progress_of(batch.attempts[said.attempt - 1].entry, rows, reviews)
            if progress.to_review or progress.standing != said.standing:
                yield f"{batch.name}: its rows and reviews do not let {said.standing:,} rows stand"

    async def _of_result(self, stored: StoredEntry) -> AsyncIterator[str]:
        entry = TaskEntry.from_json(stored.entry)
        if not await self._stands(entry, stored.dossier.salt if stored.dossier else None):
            yield f"task {entry.requester}/{entry.task}: no certificate lets its result stand"

    async def _stands(self, entry: TaskEntry, salt: str | None) -> bool:
        if not (cites := entry.cites):
            return False
        batch = self._batch(entry.requester, cites.submission)
        if "conclusion" not in batch.last:
            return False
        conclusion = Conclusion.from_json(batch.last["conclusion"].entry)
        if cites.attempt != conclusion.attempt or cites.place >= conclusion.standing:
            return False
        page, place = divmod(cites.place, MAX_PAGE_ITEMS)
        if self._page[0] != (key := (batch.name, conclusion.attempt, page)):
            self._page = key, await batch.verbs.frozen_page(conclusion.attempt, page)
        row = self._page[1][place]
        # A pruned task's salt is not given.
        is_frozen = (
            not salt or salted(salt, "output", row.result_hash.encode()) == entry.output_hash
        )
        return row.id == entry.task and is_frozen

    async def _of_what_is_kept(self, batch: _Batch) -> AsyncIterator[str]:
        """It may have gone on since. The ledger's books report whatever the log lacks."""
        kept = await batch.verbs.get()
        if kept.attempts[: len(batch.attempts)] != batch.attempts:
            yield f"{batch.name}: it does not keep the attempts that the log has"
        latest = {"reviews": kept.tally, "conclusion": kept.conclusion, "closing": kept.closing}
        for kind, own in latest.items():
            if kind in batch.last and (not own or own.index < batch.last[kind].index):
                yield f"{batch.name}: it does not keep its last entry of the kind {kind!r}"
        if "reviews" in batch.last:
            tally = ReviewTally.from_json(batch.last["reviews"].entry)
            reviews = await batch.verbs.reviews(tally.reviews)
            found = reduce(lambda so_far, each: with_review(kept.salt, so_far, each), reviews, "")
            if found != tally.reviews_hash:
                yield f"{batch.name}: its reviews are not the {tally.reviews:,} that the log has"
