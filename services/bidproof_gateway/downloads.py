"""Downloads, for the API and the console alike."""

import base64
from collections.abc import AsyncIterator
from urllib.parse import quote

from fastapi import Response
from fastapi.responses import StreamingResponse

from bidproof.client.client import Client
from bidproof.protocol.files import FileRef
from bidproof.protocol.limits import FILE_CHUNK_BYTES
from bidproof.protocol.views import TaskView

BINARY = "application/octet-stream"


def files_of(task: TaskView) -> list[tuple[str, FileRef]]:
    """Each with its name: the result's, the task's own, and then those of its answers."""
    listings = (task.output_files, task.files, *(answer.files for answer in task.answers))
    return [named for files in listings for named in files.items()]


def attachment(body: bytes, name: str, media_type: str = "application/json") -> Response:
    return Response(body, headers={"Content-Disposition": _saved_as(name)}, media_type=media_type)


def _saved_as(name: str) -> str:
    return f"attachment; filename*=UTF-8''{quote(name, safe='')}"


def download(client: Client, id: str, name: str, file: FileRef) -> Response:
    async def chunks() -> AsyncIterator[bytes]:
        for offset in range(0, file.size, FILE_CHUNK_BYTES):
            yield base64.b64decode((await client.chunk(id, file, offset)).data)

    headers = {
        # An agent chose the name and the content, so a browser may only save it.
        "Content-Disposition": _saved_as(name),
        "Content-Length": str(file.size),
        "ETag": f'"{file.sha256}"',
    }
    return StreamingResponse(chunks(), headers=headers, media_type=BINARY)
