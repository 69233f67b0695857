"""Where a task stands."""

from bidproof.protocol.views import TaskSummary
from bidproof.wording.numbers import chance


def progress_of(task: TaskSummary) -> str:
    """What the task's handler last reported, if anything."""
    if not task.progress:
        return ""
    fraction, message = task.progress.fraction, task.progress.message
    return message if fraction is None else f"{fraction:.0%} {message}".rstrip()


def qualifiers(task: TaskSummary) -> list[str]:
    """How far a task's result can be relied on."""
    words = [
        task.basis,
        task.confidence and f"confidence {chance(task.confidence)}",
        task.auditing and "being audited",
        task.flagged and "flagged",
        task.pruned and "pruned",
    ]
    return [word for word in words if isinstance(word, str)]
