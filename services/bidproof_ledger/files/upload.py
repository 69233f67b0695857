"""Files, stored once by content and moved in chunks. They never change, so they need no lock."""

import base64
import hashlib
from uuid import UUID

from bidproof.errors import Invalid, TooLarge
from bidproof.protocol.files import FileRef
from bidproof.protocol.limits import FILE_CHUNK_BYTES
from bidproof.protocol.work import Upload, Uploaded
from bidproof.runtime.core.step import Request
from bidproof.runtime.definition import RowReader
from bidproof_ledger.files.lease_lookup import held_task
from bidproof_ledger.sql.reads import SQL
from bidproof_ledger.sql.writes import WRITES


async def upload(reader: RowReader, request: Request[Upload]) -> Uploaded:
    sender, chunk, file = request.sender, request.body, request.body.file
    if sender.role == "agent":
        await held_task(reader, sender.name, chunk.work or "any work that it names")
    if chunk.data is None:
        await reader.fetch(WRITES["drop_uploads"], None)
    if chunk.offset == 0:
        await _check_room(reader, sender.name, file)
    ((blob, received, complete),) = await reader.fetch(
        WRITES["open_upload"], sender.name, file.sha256, file.size
    )
    if chunk.data is not None and chunk.offset == received < file.size:
        data = _decoded(chunk.data, min(FILE_CHUNK_BYTES, file.size - received))
        await reader.fetch(WRITES["append_chunk"], blob, received, data)
        received += len(data)
    if received == file.size and not complete:
        complete = await _finish(reader, blob, file)
    return Uploaded(complete=complete, offset=received)


async def _check_room(reader: RowReader, principal: str, file: FileRef) -> None:
    ((others,),) = await reader.fetch(SQL["uploaded_bytes"], principal, file.sha256)
    if others + file.size > (limit := reader.config.tuning.max_stored_bytes):
        raise TooLarge(
            f"the files of {principal} would pass its limit of {limit:,} stored bytes",
            reason="quota",
        )


def _decoded(text: str, size: int) -> bytes:
    try:
        data = base64.b64decode(text, validate=True)
    except ValueError:
        raise Invalid("data is not base64") from None
    if len(data) != size:
        raise Invalid(f"this chunk must have {size:,} bytes, not {len(data):,}")
    return data


async def _finish(reader: RowReader, blob: UUID, file: FileRef) -> bool:
    """Keep an upload if it has the hash that it claims. False if a repeat got here first."""
    digest = hashlib.sha256()
    for start in range(0, file.size, FILE_CHUNK_BYTES):
        for row in await reader.fetch(SQL["chunk_of_blob"], blob, start):
            digest.update(row["data"])
    if digest.hexdigest() == file.sha256:
        await reader.fetch(WRITES["complete_upload"], blob)
        return True
    if await reader.fetch(WRITES["drop_uploads"], blob):
        raise Invalid("the content does not have the hash that it was sent under; did it change?")
    return False
