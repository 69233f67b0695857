"""Keeps each request and its reply, if `BIDPROOF_TRANSCRIPTS` names a folder."""

import json
import os
import re
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote

import structlog

from bidproof.errors import Invalid
from bidproof_executor.handlers.llm.keys import without_key

VARIABLE = "BIDPROOF_TRANSCRIPTS"
_ENCODED_FILE = re.compile(r"(data:[\w/.+-]+;base64,)([A-Za-z0-9+/=]{100,})")

log = structlog.get_logger()


class Transcript:
    def __init__(self, key: str | None) -> None:
        self._key = key
        named = os.environ.get(VARIABLE)
        self._folder = Path(named).expanduser().absolute() if named else None
        if self._folder:
            try:
                self._folder.mkdir(0o700, parents=True, exist_ok=True)
            except OSError as error:
                raise Invalid(f"cannot keep transcripts in {named}: {error.strerror}") from None
            if not os.access(self._folder, os.W_OK | os.X_OK):
                raise Invalid(f"cannot keep transcripts in {named}: it is not writable")

    def add(
        self, about: dict[str, Any], request: dict[str, Any], status: int | None, reply: str
    ) -> None:
        """One line of JSON, in the file of `about["agent"]`. A full disk does not fail the run."""
        if not self._folder:
            return
        at = datetime.now(UTC).isoformat(timespec="milliseconds")
        entry = {"at": at, **about, "request": request, "status": status, "reply": reply}
        with suppress(ValueError, RecursionError):
            entry["reply"] = json.loads(reply)
        line = _ENCODED_FILE.sub(_size_of_file, json.dumps(entry, ensure_ascii=False))
        path = self._folder / f"{quote(about.get('agent') or 'consultant', safe='')}.jsonl"
        try:
            with open(path, "ab", opener=_open_privately) as file:
                file.write(without_key(line, self._key).encode(errors="backslashreplace") + b"\n")
        except OSError as error:
            log.warning("transcript_not_written", reason=error.strerror)


def _size_of_file(found: re.Match[str]) -> str:
    return f"{found[1]}[{len(found[2].rstrip('=')) * 3 // 4} bytes]"


def _open_privately(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NOFOLLOW, 0o600)
