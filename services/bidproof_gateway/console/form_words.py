"""What a batch says names the command's flags. A form has fields and buttons in their place."""

import re

from bidproof.errors import Invalid

# By flag: the name of the upload form's control, and its label.
_FIELDS = {
    "encoding": ("encoding", "Encoding"),
    "separator": ("separator", "Separator"),
    "header-line": ("header_line", "Header line"),
    "sheet": ("sheet", "Sheet"),
    "quotes": ("quotes", "Quotes"),
    "format": ("format", "Format"),
    "budget": ("budget", "Budget in credits"),
}
_PHRASES = {
    r"--retry-failed": "“Retry the failed”",
    r"; --forget-decisions redoes those": "",
    r"--verify, or who may answer,": "how results are checked, or who may answer,",
    r"--timeout or another term": "a term such as the time allowed",
    r"; --[a-z-]+ none lifts it": "",
    r"--max-spend": "the limit on money",
    r"--max-runs": "the limit on runs",
    r"--max-tokens": "the limit on tokens",
}
_FLAG = re.compile(rf"(?:\b([Pp]ass) )?(?<![\w'\"-])--({'|'.join(_FIELDS)})\b( (?!if\b)(?=\S))?")


class BadField(Invalid):
    """A refusal that is shown beside the form's control of this name."""

    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field


def bad_file(message: str) -> BadField:
    """Beside the field that the message is about, or else beside the file."""
    flag = _FLAG.search(message)
    is_about_it = flag and (not flag[1] or "line " not in message[: flag.start()])
    field = _FIELDS[flag[2]][0] if flag and is_about_it else "file"
    return BadField(field, in_form_words(message))


def in_form_words(message: str) -> str:
    for flags, words in _PHRASES.items():
        message = re.sub(flags, words, message)
    return _FLAG.sub(_as_field, message)


def _as_field(flag: re.Match[str]) -> str:
    verb, label, space = flag[1], f"“{_FIELDS[flag[2]][1]}”", flag[3] or ""
    if not verb:
        return label + space
    return f"{'Set' if verb == 'Pass' else 'set'} {label}{space and ' to '}"
