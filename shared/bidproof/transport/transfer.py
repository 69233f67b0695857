"""Moves files over the bus a chunk at a time, so that memory stays flat."""

import base64
import hashlib
from collections.abc import Awaitable, Callable
from pathlib import Path

from bidproof.errors import Conflict
from bidproof.protocol.files import FileRef
from bidproof.protocol.limits import FILE_CHUNK_BYTES
from bidproof.protocol.work import Chunk, Upload, Uploaded
from bidproof.transport.bus import Bus


async def upload(
    bus: Bus, path: Path, file: FileRef, patience: float, work: str | None = None
) -> None:
    """Send what the ledger still lacks of a file from this principal."""
    request = Upload(file=file, work=work)
    with path.open("rb") as source:
        while True:
            reply = await bus.request("upload", request.to_json(), Uploaded, patience=patience)
            if reply.complete:
                return
            source.seek(reply.offset)
            data = base64.b64encode(source.read(FILE_CHUNK_BYTES)).decode()
            request = Upload(file=file, work=work, offset=reply.offset, data=data)


async def download(chunk_at: Callable[[int], Awaitable[Chunk]], file: FileRef, path: Path) -> None:
    """Write a file, and leave nothing at `path` unless its content has the right hash."""
    digest = hashlib.sha256()
    partial = path.with_name(f".{file.sha256[:16]}.part")
    try:
        with partial.open("wb") as target:
            for offset in range(0, file.size, FILE_CHUNK_BYTES):
                data = base64.b64decode((await chunk_at(offset)).data)
                digest.update(data)
                target.write(data)
        if digest.hexdigest() != file.sha256:
            raise Conflict(f"the content of {path.name} does not have the hash that names it")
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
