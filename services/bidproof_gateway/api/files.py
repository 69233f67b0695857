"""Files, in and out, a chunk at a time."""

import asyncio
from pathlib import Path
from tempfile import NamedTemporaryFile

from fastapi import Request, Response
from fastapi.responses import StreamingResponse

from bidproof.errors import Forbidden, NotFound
from bidproof.protocol.files import FileRef
from bidproof.protocol.views import TaskView
from bidproof.runtime.core.step import REQUESTERS
from bidproof_gateway.api.router import Segment, api_router
from bidproof_gateway.auth import Caller
from bidproof_gateway.downloads import BINARY, download, files_of

_CONTENT = {"content": {BINARY: {"schema": {"type": "string", "format": "binary"}}}}

router = api_router("files")


@router.post("/files", status_code=201, openapi_extra={"requestBody": _CONTENT})
async def upload_file(caller: Caller, request: Request) -> FileRef:
    """Store the body as a file. A task names the reply in its `files`."""
    # The ledger wants the hash first, so the body waits on disk: not for those it would refuse.
    if caller.role not in REQUESTERS:
        raise Forbidden("only a requester or an admin may upload a file")
    with NamedTemporaryFile(prefix="bidproof-upload-") as spool:
        async for chunk in request.stream():
            await asyncio.to_thread(spool.write, chunk)
        spool.flush()
        return await caller.upload(Path(spool.name))


@router.get("/tasks/{id}/files/{file}", response_class=StreamingResponse, responses={200: _CONTENT})
async def download_file(caller: Caller, id: Segment, file: Segment) -> Response:
    """A file of a task, its result or an answer, by its SHA-256 or its name."""
    return download(caller, id, *_find(await caller.get(id), file))


def _find(task: TaskView, wanted: str) -> tuple[str, FileRef]:
    """A hash names any file. A name means the result's file, or else the task's own."""
    for name, file in files_of(task):
        if file.sha256 == wanted:
            return name, file
    named = task.files | task.output_files
    if wanted not in named:
        raise NotFound(f"the task {task.id!r} has no file {wanted!r}")
    return wanted, named[wanted]
