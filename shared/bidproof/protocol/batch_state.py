"""How a batch stands, in the words that the console, the command line and the JSON all use."""

from bidproof.common.text import counted, shortened
from bidproof.protocol.submissions import SubmissionView

COMPLETED = "completed"
_UNDER_WAY = ("pending", "running", "verifying")
_MESSAGE_CHARS = 300


def is_under_way(counts: dict[str, int]) -> bool:
    """A blocked task is not: it waits for a person, or for a task that is counted itself."""
    return any(counts.get(status) for status in _UNDER_WAY)


def state_of(view: SubmissionView) -> tuple[str, str | None]:
    """Its state, and the reason. It is completed only if every row has a result that stands."""
    rows, counts = view.rows, view.rows.counts
    is_busy = is_under_way(view.counts) or is_under_way(counts)
    if view.paused and (is_busy or counts.get("blocked")):
        return "paused", view.stopped or "rounds under way finish, and no new one starts"
    if view.stopped:
        return "stopped at a limit", view.stopped
    if is_busy or view.changing:
        return "running", None
    if not rows.total:
        return "empty", "it has no tasks yet"
    failed, disputed = counts.get("failed", 0), counts.get("disputed", 0)
    cancelled = counts.get("cancelled", 0)
    states = {
        "half uploaded": rows.missing,
        "blocked": counts.get("blocked"),
        "cancelled": cancelled and cancelled >= failed + disputed,
        "ended with failures": failed and failed >= disputed,
        "ended with disputes": disputed,
        "flagged": rows.flagged,
        "being rechecked": view.audits or rows.auditing,
        "trial ended": rows.untried,
    }
    state = next((name for name, holds in states.items() if holds), COMPLETED)
    return state, None if state == COMPLETED else _shortfall(view)


def _shortfall(view: SubmissionView) -> str:
    rows, counts = view.rows, view.rows.counts
    parts = {
        "never arrived (send the same file again for the rest)": rows.missing,
        "cancelled": counts.get("cancelled"),
        "failed": counts.get("failed"),
        "disputed": counts.get("disputed"),
        "waiting for an approval or another task": counts.get("blocked"),
        "flagged, as built on a result that was corrected since": rows.flagged,
        "left out of the trial": rows.untried,
    }
    said = [f"{count:,} {what}" for what, count in parts.items() if count]
    sentences = [f"of {counted(rows.total, 'row')}, {', '.join(said)}"] if said else []
    if audits := max(view.audits, rows.auditing):
        sentences.append(f"{counted(audits, 'recheck')} under way")
    if error := rows.main_error:
        message = shortened(" ".join(error.message.split()), _MESSAGE_CHARS)
        tasks = counted(rows.main_error_count, "task")
        sentences.append(f"the main reason, for {tasks}, is {error.failure_class}: {message}")
    return "; ".join(sentences)
