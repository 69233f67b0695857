"""Reads a submission's certification, the rows of its attempts, and its reviews."""

from typing import Any

from pydantic_core import from_json

from bidproof.certificates import requests
from bidproof.certificates.records import Certification, Frozen, Logged, RowReview
from bidproof.errors import Conflict, NotFound
from bidproof.proofs import merkle
from bidproof.protocol.limits import MAX_PAGE_ITEMS
from bidproof.runtime.core.step import Request
from bidproof.runtime.definition import RowReader
from bidproof_ledger.certificates.access import batches_meant
from bidproof_ledger.proofs.checkpoints import hashes_of, latest_checkpoint
from bidproof_ledger.queries.lookup import submission_row
from bidproof_ledger.rows import frozen_key
from bidproof_ledger.rows.submissions import Submission
from bidproof_ledger.sql.reads import SQL


async def certification(reader: RowReader, request: Request[Any]) -> Certification:
    return (await stored(reader, request))[1]


async def frozen(reader: RowReader, request: Request[requests.AskFrozen]) -> requests.FrozenPage:
    (submission, _), asked = await stored(reader, request), request.body
    rows = await frozen_page(reader, submission, asked.attempt, asked.page)
    return requests.FrozenPage(rows=rows)


async def reviews(reader: RowReader, request: Request[requests.AskReviews]) -> requests.ReviewPage:
    submission, _ = await stored(reader, request)
    return requests.ReviewPage(reviews=await review_page(reader, submission, request.body.start))


async def rows_digest(reader: RowReader, request: Request[Any]) -> requests.RowsDigest:
    submission, _ = await stored(reader, request)
    ((digest,),) = await reader.fetch(SQL["digest_of_rows"], submission.requester, submission.name)
    return requests.RowsDigest(digest=digest)


async def proofs(reader: RowReader, request: Request[Any]) -> requests.Proofs:
    kept = await certification(reader, request)
    if not kept.closing:
        raise Conflict(f"{request.body.submission!r} is not certified", reason="wrong_status")
    size, note = await latest_checkpoint(reader)

    async def proven(logged: Logged) -> requests.Proven:
        proof = await hashes_of(reader, merkle.inclusion_spans(logged.index, size))
        return requests.Proven(**vars(logged), proof=proof)

    attempts = [await proven(logged) for logged in kept.attempts]
    return requests.Proofs(attempts=attempts, closing=await proven(kept.closing), checkpoint=note)


async def stored(reader: RowReader, request: Request[Any]) -> tuple[Submission, Certification]:
    if not (row := await submission_row(reader, batches_meant(request.sender, request.body))):
        raise NotFound(f"there is no submission {request.body.submission!r}")
    submission = Submission(**reader.storage.fields("submissions", row))
    return submission, submission.certification or Certification()


async def frozen_page(
    reader: RowReader, submission: Submission, attempt: int, page: int
) -> list[Frozen]:
    found = await reader.fetch(SQL["frozen_rows"], [frozen_key(submission.key, attempt, page)])
    return [Frozen(*row) for each in found for row in from_json(each["rows_json"])]


async def review_page(reader: RowReader, submission: Submission, start: int) -> list[RowReview]:
    rows = await reader.fetch(SQL["reviews"], submission.key, start, MAX_PAGE_ITEMS)
    return [RowReview(*row) for row in rows]
