"""Puts counts, and text that users and agents wrote, into a message."""

import json
import re
from typing import Any

# Controls move the cursor or forge a line; bidirectional overrides reorder what follows them.
_UNPRINTABLE = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """One line that a terminal shows and does not obey. Escapes are spelled as in JSON."""
    return _UNPRINTABLE.sub(lambda found: json.dumps(found[0])[1:-1], text).replace(
        "\x7f", "\\u007f"
    )


def json_line(value: Any) -> str:
    return printable(json.dumps(value, ensure_ascii=False))


def shortened(text: str, max_chars: int) -> str:
    return text if len(text) <= max_chars else f"{text[: max_chars - 3]}..."


def gist(value: Any) -> str:
    """A task's input in one line of a list."""
    parts = list(value.values()) if isinstance(value, dict) else [value]
    line = " · ".join(part if isinstance(part, str) else json_line(part) for part in parts)
    return shortened(line.strip(), 120) or json_line(value)[:120]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def folded(text: str) -> str:
    """With letter case and spacing evened out."""
    return " ".join(text.casefold().split())
