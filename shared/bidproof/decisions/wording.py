"""What was decided, in the words that the API, the command line and the console all use."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field

from bidproof.common.text import json_line, shortened
from bidproof.protocol.approvals import APPROVE
from bidproof.protocol.base import Message

# The options that every dispute has, after those made from results.
RETRY, FAIL = "retry", "fail"

HOLDS_NO_TASK = "This decision holds no task: whatever is decided, no task starts or stops."
HOLDS_ITS_TASK = (
    "The task waits for this decision. An accepted review of Approve starts it, and one of "
    "Refuse cancels it."
)

# By the `choice` of a task's event `decided`.
CHOICES = {
    "result": "chose one of the answers",
    "output": "typed the right output",
    RETRY: "asked for a retry",
    FAIL: "rejected every answer",
}

_SHOWN_CHARS = 80


class Outcome(Message):
    """What was decided."""

    kind: str = Field(description="approve, refuse, result, output, retry, fail, option or text")
    text: str


def of_approval(option_id: str | None) -> Outcome:
    if option_id == APPROVE:
        return Outcome(kind="approve", text="approved")
    return Outcome(kind="refuse", text="refused")


def of_dispute(option_id: str | None, output: Any) -> Outcome:
    """`output` is the one that was chosen or typed. It is None if it is large, or was pruned."""
    if option_id in (RETRY, FAIL):
        return Outcome(kind=option_id, text=CHOICES[option_id])
    shown = "" if output is None else f" {shortened(json_line(output), _SHOWN_CHARS)}"
    if option_id is None:
        return Outcome(kind="output", text=f"typed the output{shown}")
    return Outcome(kind="result", text=f"chose {option_id}{shown}")


def of_question(label: str | None, text: str) -> Outcome:
    if label is None:
        return Outcome(kind="text", text=f"answered {_quoted(text)}")
    return Outcome(kind="option", text=f"chose {_quoted(label)}")


def of_entry(kind: str, data: Mapping[str, Any]) -> str | None:
    """What a response or a review in a decision's history says."""
    if kind == "review":
        if data.get("verdict") != "accept":
            return "sent the response back"
        return "accepted the response" + (f": {data['outcome']}" if "outcome" in data else "")
    if kind != "submission":
        return None
    if data.get("has_output"):
        return f"responded with the output {shortened(json_line(data['output']), _SHOWN_CHARS)}"
    labels = (o["label"] for o in data["asked"]["options"] if o["id"] == data.get("option_id"))
    return f"responded with {_quoted(next(labels, data.get('text', '')))}"


def _quoted(text: str) -> str:
    return f'"{shortened(" ".join(text.split()), _SHOWN_CHARS)}"'
