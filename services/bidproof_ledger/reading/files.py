"""Files, stored once by content and moved in chunks. They never change, so they need no lock."""

import asyncio
import base64
import hashlib
import json
from typing import Any
from uuid import UUID

from bidproof.errors import Forbidden, Invalid, NotFound, TooLarge
from bidproof.files import FileRef
from bidproof.limits import FILE_CHUNK_BYTES
from bidproof.operations import PrunedFiles, PruneFiles
from bidproof.replies import Done
from bidproof.requests import Download
from bidproof.runtime.config import SERVICES
from bidproof.runtime.definition import Reader
from bidproof.runtime.internal import Flush, Uploads, WhichWereUploaded
from bidproof.runtime.rules import Request
from bidproof.tasks import SETTLED
from bidproof.work import Chunk, Upload, Uploaded
from bidproof_ledger.reading.holding import held_task
from bidproof_ledger.reading.lookup import head
from bidproof_ledger.rules.book import Book
from bidproof_ledger.rules.records import parse_terms
from bidproof_ledger.store import SQL, columns


async def upload(reader: Reader[Book], request: Request[Upload]) -> Uploaded:
    sender, chunk, file = request.sender, request.body, request.body.file
    if sender.role == "agent":
        await held_task(reader, sender.name, chunk.work or "any work that it names")
    if chunk.data is None:
        await reader.fetch(SQL["drop_uploads"], None)
    if chunk.offset == 0:
        await _check_room(reader, sender.name, file)
    ((blob, received, complete),) = await reader.fetch(
        SQL["open_upload"], sender.name, file.sha256, file.size
    )
    if chunk.data is not None and chunk.offset == received < file.size:
        data = _decoded(chunk.data, min(FILE_CHUNK_BYTES, file.size - received))
        await reader.fetch(SQL["append_chunk"], blob, received, data)
        received += len(data)
    if received == file.size and not complete:
        complete = await _finish(reader, blob, file)
    return Uploaded(complete=complete, offset=received)


async def download(reader: Reader[Book], request: Request[Download]) -> Chunk:
    wanted = request.body
    task = await head(reader, request.sender, wanted.id)
    settled = task["status"] in SETTLED
    answers = await reader.fetch(SQL["files_of_answers"], task["number"]) if settled else []
    data = await chunk_among(reader, task["terms_json"], answers, wanted.sha256, wanted.offset)
    return Chunk(data=data)


async def which_were_uploaded(reader: Reader[Book], question: WhichWereUploaded) -> Uploads:
    return Uploads(files=await uploaded_by(reader, question.agent, question.hashes))


async def uploaded_by(reader: Reader[Book], principal: str, hashes: list[str]) -> list[FileRef]:
    rows = await reader.fetch(SQL["uploaded"], [principal] * len(hashes), hashes)
    return [FileRef(**row) for row in rows]


async def prune(reader: Reader[Book], request: Request[PruneFiles]) -> PrunedFiles:
    if not request.body.after:  # so the tasks are done, and the other services have been told
        flush = Flush(before=request.body.before.timestamp())
        await asyncio.gather(*(reader.ask(service, flush, Done) for service in SERVICES))
    ((dropped, last),) = await reader.fetch(
        SQL["drop_unused_file"], request.body.after, request.body.before
    )
    return PrunedFiles(count=bool(dropped), next=dropped or last)


async def chunk_among(
    reader: Reader[Book], terms_json: str, answers: list[Any], sha256: str | None, offset: int
) -> str:
    """A chunk of a file that a task's terms name, or that the author of an answer uploaded."""
    attached = any(file.sha256 == sha256 for file in parse_terms(terms_json).files.values())
    authors = [
        (answer["agent"], sha256)
        for answer in answers
        if any(file["sha256"] == sha256 for file in json.loads(answer["files"]).values())
    ]
    # A verdict that 0.1.0 stored may name a file of which its author knew only the hash.
    if not (attached or (authors and await reader.fetch(SQL["uploaded"], *columns(authors)))):
        raise Forbidden(f"this task has no file with the hash {sha256} that you may read")
    rows = await reader.fetch(SQL["chunk_of_file"], sha256, offset)
    if not rows:
        raise NotFound(f"no chunk starts at {offset}; each is {FILE_CHUNK_BYTES} bytes long")
    return base64.b64encode(rows[0]["data"]).decode()


async def _check_room(reader: Reader[Book], principal: str, file: FileRef) -> None:
    ((others,),) = await reader.fetch(SQL["uploaded_bytes"], principal, file.sha256)
    if others + file.size > (limit := reader.state.tuning.max_stored_bytes):
        raise TooLarge(f"the files of {principal} would pass its limit of {limit:,} stored bytes")


def _decoded(text: str, size: int) -> bytes:
    try:
        data = base64.b64decode(text, validate=True)
    except ValueError:
        raise Invalid("data is not base64") from None
    if len(data) != size:
        raise Invalid(f"this chunk must have {size:,} bytes, not {len(data):,}")
    return data


async def _finish(reader: Reader[Book], blob: UUID, file: FileRef) -> bool:
    """Keep an upload if it has the hash that it claims. False if a repeat got here first."""
    digest = hashlib.sha256()
    for start in range(0, file.size, FILE_CHUNK_BYTES):
        for row in await reader.fetch(SQL["chunk_of_blob"], blob, start):
            digest.update(row["data"])
    if digest.hexdigest() == file.sha256:
        await reader.fetch(SQL["complete_upload"], blob)
        return True
    if await reader.fetch(SQL["drop_uploads"], blob):
        raise Invalid("the content does not have the hash that it was sent under; did it change?")
    return False
