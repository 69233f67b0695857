"""The files that a batch's tasks carry: hashed when read, and uploaded just before their task."""

from functools import lru_cache
from typing import Any

from bidproof.batch.allowed_files import Confinement
from bidproof.batch.spool import Spool
from bidproof.client.client import Client
from bidproof.errors import Conflict
from bidproof.protocol.files import FileRef
from bidproof.protocol.tasks import Task


class Attachments:
    def __init__(self, confinement: Confinement, spool: Spool) -> None:
        self._confinement = confinement
        self._spool = spool
        # Many rows may carry the same large file.
        self._reference = lru_cache(maxsize=1024)(self._read)

    def by_content(self, files: dict[str, Any]) -> dict[str, Any]:
        """Replace each path. Anything else is left for the task to accept or refuse."""
        return {
            name: self._reference(file) if isinstance(file, str) else file
            for name, file in files.items()
        }

    async def upload(self, client: Client, task: Task) -> None:
        for file in task.files.values():
            path = self._spool.take_file(file.sha256)
            if path and await client.upload(path) != file:
                raise Conflict(f"{path} changed after it was read")

    def _read(self, given: str) -> dict[str, Any]:
        path = self._confinement.locate(given)
        file = FileRef.of(path)
        self._spool.add_file(file.sha256, path)
        return file.model_dump()
