"""Keeps an uploaded file between its preview and its start, for its uploader alone."""

import asyncio
import re
import secrets
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

from bidproof.batch.preview import Preview
from bidproof.certificates.records import Goal
from bidproof.errors import NotFound, Unavailable
from bidproof.protocol.limits import MIB
from bidproof.sheets.rows import Hints
from bidproof.sheets.scratch import writing_scratch_files

KEPT_SECONDS = 3600
MAX_PER_PRINCIPAL = 4
MAX_UPLOADS = 256
MAX_BYTES = 1024 * MIB


@dataclass
class Upload:
    principal: str
    filename: str
    size: int
    hints: Hints
    # As `read_batch` takes them.
    options: dict[str, Any]
    check: str
    goal: Goal | None
    id: str = field(default_factory=lambda: secrets.token_urlsafe(16))
    folder: TemporaryDirectory[str] = field(default_factory=TemporaryDirectory)
    preview: Preview | None = None
    notes: list[str] = field(default_factory=list)
    trial_ids: list[str] = field(default_factory=list)
    # The submission, once all rows are in it.
    started: str | None = None
    # A button that is pressed twice must not read and send the file twice at once.
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)

    @property
    def path(self) -> Path:
        suffix = re.sub(r"[^.\w]", "", Path(self.filename).suffix)[:10]
        return Path(self.folder.name, f"upload{suffix}")

    def erase(self) -> None:
        self.folder.cleanup()
        self.size = 0


class Uploads:
    def __init__(self) -> None:
        self._kept: dict[str, tuple[Upload, asyncio.TimerHandle]] = {}

    async def keep(self, upload: Upload, content: BinaryIO) -> None:
        """It takes the place of its uploader's oldest, and never of another's."""
        own = [each for each, _ in self._kept.values() if each.principal == upload.principal]
        for oldest in own[: max(0, len(own) + 1 - MAX_PER_PRINCIPAL)]:
            self.drop(oldest)
        held = sum(each.size for each, _ in self._kept.values())
        if len(self._kept) >= MAX_UPLOADS or held + upload.size > MAX_BYTES:
            raise Unavailable("too many uploads are waiting to be started; try again later")
        timer = asyncio.get_running_loop().call_later(KEPT_SECONDS, self.drop, upload)
        self._kept[upload.id] = upload, timer
        with writing_scratch_files(), upload.path.open("wb") as copy:
            await asyncio.to_thread(shutil.copyfileobj, content, copy)

    def get(self, principal: str, id: str) -> Upload:
        if id not in self._kept or self._kept[id][0].principal != principal:
            raise NotFound("this upload is no longer kept. Upload the file again, under Batches")
        return self._kept[id][0]

    def drop(self, upload: Upload) -> None:
        if kept := self._kept.pop(upload.id, None):
            kept[1].cancel()
        upload.erase()

    def close(self) -> None:
        for upload, _ in list(self._kept.values()):
            self.drop(upload)
