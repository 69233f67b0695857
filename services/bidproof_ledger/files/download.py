"""Hands out a file to those who may read a task that names it."""

import base64
import json
from typing import Any

from bidproof.errors import Forbidden, NotFound
from bidproof.protocol.limits import FILE_CHUNK_BYTES
from bidproof.protocol.requests import Download
from bidproof.protocol.tasks import SETTLED
from bidproof.protocol.work import Chunk
from bidproof.runtime.core.step import Request
from bidproof.runtime.definition import RowReader
from bidproof_ledger.queries.lookup import head
from bidproof_ledger.rows.tasks import parse_terms
from bidproof_ledger.sql.reads import SQL, columns


async def download(reader: RowReader, request: Request[Download]) -> Chunk:
    wanted = request.body
    task = await head(reader, request.sender, wanted.id)
    settled = task["status"] in SETTLED
    answers = await reader.fetch(SQL["files_of_answers"], task["number"]) if settled else []
    data = await chunk_among(reader, task["terms_json"], answers, wanted.sha256, wanted.offset)
    return Chunk(data=data)


async def chunk_among(
    reader: RowReader,
    terms_json: str,
    answers: list[Any],
    sha256: str | None,
    offset: int,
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
