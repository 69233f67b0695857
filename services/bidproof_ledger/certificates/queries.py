"""Reads a submission's certification, and keeps the rows of its attempts."""

from typing import Any

from pydantic_core import from_json, to_json

from bidproof.certificates import requests
from bidproof.certificates.records import Certification, Logged
from bidproof.errors import Conflict, NotFound
from bidproof.proofs import merkle
from bidproof.protocol.limits import MAX_PAGE_ITEMS
from bidproof.protocol.replies import Done
from bidproof.runtime.core.step import Request
from bidproof.runtime.definition import Reader
from bidproof_ledger.proofs.checkpoints import hashes_of, latest_checkpoint
from bidproof_ledger.rows import submission_key
from bidproof_ledger.sql.reads import SQL
from bidproof_ledger.sql.writes import WRITES
from bidproof_ledger.state import LedgerState


async def certification(reader: Reader[LedgerState], request: Request[Any]) -> Certification:
    if not (found := await reader.fetch(SQL["submissions_by_key"], [_key(request)])):
        raise NotFound(f"there is no submission {request.body.submission!r}")
    return Certification.from_json(found[0]["certification"] or "{}")


async def freeze(reader: Reader[LedgerState], request: Request[requests.Freeze]) -> Done:
    page = request.body
    if page.attempt != len((await certification(reader, request)).attempts) + 1:
        raise Conflict(f"someone else has begun to certify {page.submission!r}", reason="stale")
    rows = to_json(page.rows).decode()
    await reader.fetch(WRITES["keep_frozen_rows"], _key(request), page.attempt, page.page, rows)
    return Done()


async def frozen(
    reader: Reader[LedgerState], request: Request[requests.AskFrozen]
) -> requests.FrozenPage:
    asked = request.body
    pages = await reader.fetch(SQL["frozen_rows"], _key(request), asked.attempt, asked.page)
    return requests.FrozenPage(rows=from_json(pages[0][0]) if pages else [])


async def reviews(
    reader: Reader[LedgerState], request: Request[requests.AskReviews]
) -> requests.ReviewPage:
    rows = await reader.fetch(SQL["reviews"], _key(request), request.body.start, MAX_PAGE_ITEMS)
    return requests.ReviewPage(reviews=list(map(tuple, rows)))


async def proofs(reader: Reader[LedgerState], request: Request[Any]) -> requests.Proofs:
    kept = await certification(reader, request)
    if not kept.closing:
        raise Conflict(f"{request.body.submission!r} is not certified", reason="wrong_status")
    size, note = await latest_checkpoint(reader)

    async def proven(logged: Logged) -> requests.Proven:
        proof = await hashes_of(reader, merkle.inclusion_spans(logged.index, size))
        return requests.Proven(**vars(logged), proof=proof)

    attempts = [await proven(logged) for logged in kept.attempts]
    return requests.Proofs(attempts=attempts, closing=await proven(kept.closing), checkpoint=note)


def _key(request: Request[Any]) -> str:
    return submission_key(request.sender.name, request.body.submission)
