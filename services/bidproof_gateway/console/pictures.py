"""Which of a task's files a page may show as pictures. Only the content says so, never the name."""

import asyncio
import base64
import re
from collections.abc import Mapping
from contextlib import suppress

from bidproof.client.client import Client
from bidproof.errors import BidproofError
from bidproof.protocol.files import FileRef
from bidproof.protocol.limits import MIB

_MAX_PICTURE_BYTES = 32 * MIB
_MOST_FILES = 12
# Formats that hold only pixels. SVG and HTML can hold scripts.
_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
}


async def picture_type(client: Client, task: str, file: FileRef) -> str | None:
    if 0 < file.size <= _MAX_PICTURE_BYTES:
        with suppress(BidproofError):  # the page still offers the file, and its link says why not
            start = base64.b64decode((await client.chunk(task, file, 0)).data)
            return next((t for t, s in _SIGNATURES.items() if re.match(s, start, re.DOTALL)), None)
    return None


async def pictures_among(
    client: Client, task: str, files: Mapping[str, FileRef]
) -> dict[str, FileRef]:
    first = list(files.items())[:_MOST_FILES]
    types = await asyncio.gather(*(picture_type(client, task, file) for _, file in first))
    return {name: file for (name, file), type in zip(first, types, strict=True) if type}
