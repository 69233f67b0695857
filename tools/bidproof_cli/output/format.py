"""How values are put into words, alike in the story of a task and that of a decision."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from bidproof.common.text import counted, json_line, shortened
from bidproof.protocol.files import FileRef

_MAX_VALUE_CHARS = 2000


def abridged(value: Any) -> str:
    if len(text := json_line(value)) <= _MAX_VALUE_CHARS:
        return text
    return f"{shortened(text, _MAX_VALUE_CHARS)} (--json shows all {len(text):,} characters)"


def labelled(facts: Mapping[str, Any]) -> list[str]:
    """A line for each fact that has a value."""
    return [f"{label:<13}{fact}" for label, fact in facts.items() if fact]


def named_file(name: str, file: FileRef) -> str:
    return f"{name} ({counted(file.size, 'byte')}, sha256 {file.sha256[:12]})"


def quoted(text: str) -> list[str]:
    """Marked, so that nobody's lines can pass for the command's own."""
    return [f"  | {line}" for line in text.strip().splitlines()]


def when(at: datetime) -> str:
    return f"{at.astimezone():%Y-%m-%d %H:%M:%S}"
