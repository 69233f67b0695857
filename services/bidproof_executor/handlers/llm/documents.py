"""Reads a job's images and PDFs into the form that its model takes."""

import asyncio
import base64
import json
import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

from bidproof.agent.job import CannotDo, Job
from bidproof.errors import Invalid
from bidproof.protocol.limits import MIB
from bidproof_executor.handlers.llm.content import PDF, Media
from bidproof_executor.handlers.processes.groups import how_it_ended

PdfForm = Literal["file", "text", "images"]
# A PDF's text, or what is sent as such: the file itself, or its pages.
Document = str | list[Media]

MAX_TEXT_BYTES = 4 * MIB
# In base64 this stays under the 32 MB that common providers take in one request.
_MAX_MEDIA_BYTES = 20 * MIB
_DECODER = Path(__file__).with_name("decoder.py")
_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF....WEBP",
    PDF: rb"(?:\xef\xbb\xbf)?[\s\0]*%PDF-\d",
}


class DocumentReader:
    def __init__(self, pdf: PdfForm, max_pages: int) -> None:
        self._pdf = pdf
        self._max_pages = max_pages
        self._can_decode = bool(find_spec("pypdfium2") and find_spec("PIL"))
        self._decoders = asyncio.Semaphore(os.cpu_count() or 1)
        if pdf != "file" and not self._can_decode:
            raise Invalid(
                f'pdf = "{pdf}" needs an optional part. '
                "Install it: pip install 'bidproof[documents]'"
            )

    async def read(self, job: Job) -> dict[Path, Document]:
        """Files of other kinds are left out."""
        documents: dict[Path, Document] = {}
        pages_left, bytes_left = self._max_pages, _MAX_MEDIA_BYTES
        for files in (job.files, *(need.paths for need in job.needs), job.result_files):
            for name, path in files.items():
                if not (media_type := _media_type(path)):
                    continue
                try:
                    document, pages = await self._read(path, media_type, pages_left, bytes_left)
                except CannotDo as error:
                    raise CannotDo(f"{name!r} {error}", "invalid_input") from None
                documents[path] = document
                pages_left -= pages
                if not isinstance(document, str):
                    bytes_left -= sum(len(page.data) for page in document)
        return documents

    async def _read(
        self, path: Path, media_type: str, pages_left: int, bytes_left: int
    ) -> tuple[Document, int]:
        form = self._pdf if media_type == PDF else "image"
        is_sent_whole = form in ("file", "image")
        if is_sent_whole and path.stat().st_size > bytes_left:
            raise _too_large(form)
        found: Mapping[str, Any] = {"pages": 1}
        if self._can_decode:
            room = MAX_TEXT_BYTES if form == "text" else bytes_left
            found = await self._decode(path, form, pages_left, room)
        if "problem" in found:
            raise CannotDo(found["problem"])
        if (pages := found["pages"]) > pages_left:
            total = self._max_pages - pages_left + pages
            raise CannotDo(
                f"brings the pages and images to {total:,}, and max_pages is {self._max_pages}. "
                "Split the task, or raise max_pages"
            )
        if found.get("too_large"):
            raise _too_large(form)
        if is_sent_whole:
            return [Media(media_type, await asyncio.to_thread(path.read_bytes))], pages
        if form == "text":
            return found["text"], pages
        return [Media(kind, base64.b64decode(data)) for kind, data in found["images"]], pages

    async def _decode(self, path: Path, form: str, pages: int, room: int) -> Mapping[str, Any]:
        """In a process of its own, as a stranger's file may crash or hang a library in C."""
        async with self._decoders:
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", _DECODER, path, form, str(pages), str(room)),
                stdin=asyncio.subprocess.DEVNULL,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.DEVNULL,
                start_new_session=True,  # Ctrl-C lets an agent finish what it holds
            )
            try:
                said, _ = await process.communicate()
            finally:
                if process.returncode is None:
                    with suppress(ProcessLookupError):
                        process.kill()
                    await process.communicate()
        if process.returncode:
            raise CannotDo(
                "is damaged, or takes too much time or memory to read: "
                f"its reader {how_it_ended(process.returncode)}"
            )
        found: dict[str, Any] = json.loads(said)
        return found


@contextmanager
def advising_on_pdfs(documents: Mapping[Path, Document]) -> Iterator[None]:
    """A server that takes no PDF says only something like "unsupported content[].type"."""
    try:
        yield
    except CannotDo as error:
        sent = (page for each in documents.values() if isinstance(each, list) for page in each)
        has_replied = error.failure_class == "invalid_output"
        if has_replied or all(page.media_type != PDF for page in sent):
            raise
        advice = 'If the server takes no PDF, set pdf = "text" or "images"'
        error.args = (f"{str(error).rstrip('.')}. {advice}",)
        raise


def _media_type(path: Path) -> str | None:
    """By content, since names mislead and servers refuse a type that does not fit."""
    with path.open("rb") as file:
        start = file.read(1024)
    return next(
        (kind for kind, signature in _SIGNATURES.items() if re.match(signature, start)), None
    )


def _too_large(form: str) -> CannotDo:
    if form == "text":
        return CannotDo(
            f"has more than the {MAX_TEXT_BYTES // MIB} MiB of text that a prompt takes"
        )
    return CannotDo(
        f"brings the images and PDFs past the {_MAX_MEDIA_BYTES // MIB} MiB that a prompt takes"
    )
