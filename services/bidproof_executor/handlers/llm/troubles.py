"""Sorts what a server answers by whose trouble it is. A status alone does not tell."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

# `moment`: the server is busy. `unclear`: it broke, perhaps for this row alone.
Whose = Literal["moment", "unclear", "row", "agent"]

_BUSY = frozenset({409, 423, 425, 429, 498, 503, 529})
_ABOUT_THE_REQUEST = frozenset({400, 413, 415, 422})
_READ_CHARS = 1000


def _any_of(*phrases: str) -> re.Pattern[str]:
    return re.compile("|".join(phrases).replace(" ", "[ _]"), re.IGNORECASE)


_ROW = _any_of(
    r"(request|prompt|input|message|string|payload|entity|image|file)s? (is |was |are )?"
    r"too (long|large|big)",
    r"context (length|size|window)",
    r"maximum context",
    r"content (filter|policy|management)",
    r"flagged",
    r"moderation",
    r"(image|file|pdf|audio) input",
    r"(invalid|unsupported) (image|file|pdf)",
    r"multimodal",
)
_NO_CREDIT = _any_of(
    r"insufficient (account )?(quota|balance|credit|funds)",
    r"credit balance",
    r"(out of|no|more|enough) credits?\b",
    r"billing (hard limit|not active)",
    r"spend(ing)? (limit|cap)",
    r"payment required",
)
# Some servers say this of a limit per minute too, and then they say when to come back.
_OVER_QUOTA = _any_of(r"exceeded your current quota")
_COME_BACK = _any_of(r"retry", r"try again", r"resource exhausted", r"per minute")
_BAD_KEY = _any_of(
    r"(invalid|incorrect|missing|wrong) (x-)?api.?key",
    r"api key (is )?(not valid|invalid|expired)",
    r"authentication error",
)
_NO_MODEL = _any_of(
    r"model (\S+ )?(is |was |has been |does )?(not (found|exist)|decommissioned|deprecated)",
    r"(invalid|unknown|no such|not a valid) model",
)
_BAD_SETTING = _any_of(
    r"(unsupported|unknown|unrecognized) (parameter|request argument)",
    r"max (completion )?tokens is too large",
)
_OVERLOADED = _any_of(r"rate.?limit", r"overloaded", r"too many requests", r"at capacity")


@dataclass(frozen=True)
class Complaint:
    """An error as a server put it."""

    status: int
    words: str
    # Such as `insufficient_quota`.
    codes: str = ""

    @classmethod
    def read(cls, status: int, body: bytes) -> "Complaint":
        text = body.decode(errors="replace")
        with suppress(ValueError, RecursionError):
            return cls.of(status, json.loads(text))
        return cls(status, text)

    @classmethod
    def of(cls, status: int, error: Any) -> "Complaint":
        """An error inside a 200 has its real status as its `code`."""
        if isinstance(error, list) and error:
            error = error[0]
        if isinstance(error, dict):
            error = error.get("error") or error
        if not isinstance(error, dict):
            return cls(status, str(error or ""))
        if status == 200 and re.fullmatch(r"[45]\d\d", str(error.get("code"))):
            status = int(error["code"])
        words = str(error.get("message") or error.get("detail") or json.dumps(error))
        # A router says only "Provider returned error", and passes on the provider's words here.
        if isinstance(more := error.get("metadata"), dict) and more.get("raw"):
            words += f" ({more['raw']})"
        codes = (error.get(name) for name in ("code", "type", "status"))
        return cls(status, words, " ".join(code for code in codes if isinstance(code, str)))


def sort(complaint: Complaint, prompt: str, key_variable: str | None) -> tuple[Whose, str]:
    """Whose trouble it is, and what to do about it if that is known."""
    status = complaint.status
    said = f"{complaint.codes}; {complaint.words[:_READ_CHARS]}"

    def says(pattern: re.Pattern[str]) -> bool:
        # A server may quote the request that it refuses, and a row's text must stop no agent.
        echoed = prompt.lower() if status in _ABOUT_THE_REQUEST else ""
        return any(found[0].lower() not in echoed for found in pattern.finditer(said))

    if 300 <= status < 400:
        return "agent", "redirects are not followed; correct base_url"
    if status == 402 or says(_NO_CREDIT) or (says(_OVER_QUOTA) and not says(_COME_BACK)):
        return "agent", "add credit"
    if status != 401 and _ROW.search(said):
        return "row", ""
    if status in (401, 403, 407) or says(_BAD_KEY):
        check = f"check the key in {key_variable}"
        return "agent", check if key_variable else "name a key with api_key_env"
    if status in _BUSY or says(_OVERLOADED):
        return "moment", ""
    if status in (404, 405, 410, 501) or says(_NO_MODEL):
        return "agent", "check model, and that base_url ends in /v1"
    if says(_BAD_SETTING):
        return "agent", "correct its llm table"
    return "row" if 400 <= status < 500 and status not in (408, 424, 499) else "unclear", ""
