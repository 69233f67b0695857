"""Where a task stands."""

from bidproof.common.text import shortened
from bidproof.protocol.views import Child, TaskSummary
from bidproof.wording.numbers import chance

_NOTE_CHARS = 100


def progress_of(task: TaskSummary) -> str:
    """What the task's handler last reported, if anything."""
    if not task.progress:
        return ""
    fraction, message = task.progress.fraction, task.progress.message
    return message if fraction is None else f"{fraction:.0%} {message}".rstrip()


def qualifiers(task: TaskSummary | Child) -> list[str]:
    """How far a task's result can be relied on."""
    words = [
        task.basis,
        task.confidence and f"confidence {chance(task.confidence)}",
        task.auditing and "being audited",
        task.flagged and "flagged",
        task.pruned and "pruned",
    ]
    return [word for word in words if isinstance(word, str)]


def standing(task: TaskSummary | Child) -> str:
    grounds = ", ".join(qualifiers(task))
    return f"{task.status} ({grounds})" if grounds else task.status


def cautions(task: TaskSummary | Child) -> dict[str, str]:
    """Each reason not to take its status at face value: a word, and what that means."""
    reasons = {
        "flagged": task.flagged and "a result that it rests on was corrected since",
        "in doubt": task.auditing and "its result is being checked again, and may be corrected",
        "unverified": task.basis == "unverified" and "nobody checked its result",
        "pruned": task.pruned and "its input, answers and files have been erased",
    }
    return {word: meaning for word, meaning in reasons.items() if isinstance(meaning, str)}


def note_on(task: TaskSummary) -> str:
    """Why it waits, how far it is, or why it has no result: short enough for a list."""
    error = task.error and f"{task.error.failure_class}: {task.error.message}"
    return shortened(task.waiting or progress_of(task) or error or "", _NOTE_CHARS)
