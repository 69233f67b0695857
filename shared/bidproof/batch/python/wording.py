"""The engine words its hints for the command line. This words them for a Python call."""

import re

from bidproof.batch.python.options import HINTS
from bidproof.errors import BidproofError

# What follows a flag is its value if it looks like one, and otherwise the rest of the sentence.
_FLAG = re.compile(
    r"""(?<![\w-])--(?P<name>[a-z]+(?:-[a-z]+)*)
    (?:\ (?:
        (?P<text>(?:none|text|csv|jsonl?|tab|cp\d+|utf-[\w-]+|[\w./~-]+\.[a-z]+)\b)
        | '(?P<json>\{.*?\})'
        | (?P<literal>'.'|(?:\d+(?:\.\d+)?|DIR|FILE|NAME|PATH|N)(?![\w-]))
    ))?""",
    re.VERBOSE,
)
_ARGUMENTS = ("agents", "capability", "copies")
_PHRASES = {
    "run the same command": "make the same call",
    "run this command": "make this call",
    "the same command": "the same call",
}
_LINE = re.compile(r"(^rows: |is also on |first at |^ +at )line (?=\d)")


def for_python(text: str, *, has_lines: bool = True) -> str:
    """Without `has_lines`, the rows came from no file, and their numbers are no lines."""
    for phrase, replacement in _PHRASES.items():
        text = text.replace(phrase, replacement)
    return _FLAG.sub(_as_keyword, text if has_lines else _LINE.sub(r"\1row ", text))


def plain_error(error: BidproofError, *, has_lines: bool) -> BidproofError:
    """The error reworded, with its notes, and without the library's frames in its traceback."""
    error.args = (for_python(str(error), has_lines=has_lines),)
    return error.with_traceback(None)


def _as_keyword(flag: re.Match[str]) -> str:
    name = flag["name"].replace("-", "_")
    if name not in HINTS and name not in _ARGUMENTS:
        return flag[0]
    if HINTS.get(name) == bool | None:
        return f"{name}=True{flag[0].removeprefix('--' + flag['name'])}"
    text = flag["text"] and '"{}"'.format(r"\t" if flag["text"] == "tab" else flag["text"])
    return f"{name}={text or flag['json'] or flag['literal'] or ''}"
