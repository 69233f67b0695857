"""The names of rows, and the ids of their tasks. Equal names let a second run find the first."""

import re
from typing import Any

from bidproof.protocol.batch_rows import TAG_CHARS, later_id_prefix
from bidproof.protocol.files import content_hash
from bidproof.protocol.json_values import sha256
from bidproof.protocol.tasks import Task

_CONTENT_DIGITS = 20
_LABEL_CHARS = 40
_SUBMISSION_DIGITS = 8


def without_empty_fields(input: Any) -> Any:
    """An empty column does not make a row another one."""
    if not isinstance(input, dict):
        return input
    return {name: value for name, value in input.items() if value is not None and value != ""}


def name_by_content(digest: str, occurrence: int) -> str:
    name = digest[:_CONTENT_DIGITS]
    return name if occurrence == 1 else f"{name}-{occurrence}"


def later_id(row: str, distinction: str) -> str:
    return later_id_prefix(row) + _digest(distinction)[:TAG_CHARS]


def submission_name(label: str, origin: str) -> str:
    """A name that is easy to type, and differs wherever `origin` does."""
    plain = re.sub(r"\W+", "-", label)[:_LABEL_CHARS].strip("-") or "batch"
    return f"{plain}-{_digest(origin)[:_SUBMISSION_DIGITS]}"


def blind_fingerprint(task: Task) -> str:
    """The fingerprint that a task would have without its known answer."""
    if task.expected is None:
        return task.fingerprint
    fields = {name: getattr(task, name) for name in task.model_fields_set - {"expected"}}
    return Task(**fields).fingerprint


def content_in_0_1_0(name: str, task: Task) -> str:
    """By which the ledger finds the tasks that that release made of an unnamed row."""
    occurrence = name[_CONTENT_DIGITS + 1 :] or 1
    return f"{task.capability}/{content_hash(task.canonical_input, task.files)}/{occurrence}"


def _digest(text: str) -> str:
    return sha256(text.encode(errors="surrogatepass"))
