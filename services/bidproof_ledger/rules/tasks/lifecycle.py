"""The statuses that a task passes through. Each change is an event."""

from typing import Any

from bidproof.protocol import subjects
from bidproof.protocol.tasks import SETTLED, Status
from bidproof.protocol.views import Event
from bidproof.runtime.core.step import Step
from bidproof_ledger.rows import EventRow, TaskRecord
from bidproof_ledger.rules import activity
from bidproof_ledger.state import LedgerState

NEXT: dict[Status, set[Status]] = {
    "blocked": {"pending", "failed", "cancelled"},
    "pending": {"running", "failed", "cancelled"},
    "running": {"verifying", "pending", "failed", "cancelled"},
    "verifying": {"accepted", "pending", "disputed", "failed", "cancelled"},
    "disputed": {"accepted", "failed", "cancelled"},
    # Only as a new revision, when an audit finds that the result cannot stand.
    "accepted": {"disputed", "failed"},
    "failed": set(),
    "cancelled": set(),
}

_LOG_LEVELS = {"submitted": "debug", "released": "debug", "awarded": "debug", "delivered": "debug"}
# The rest of an event's detail may quote a payload.
_LOGGED = ("agent", "basis", "failure_class")


def move(
    state: LedgerState, step: Step, task: TaskRecord, status: Status, event: str, /, **detail: Any
) -> None:
    assert event == "retried" or status in NEXT[task.status], (
        f"{task.status} cannot become {status}"
    )
    state.deferred.drop(task.number)
    if opened := (task.status in SETTLED) - (status in SETTLED):
        activity.note(state, step, task.requester, "backlog", opened)
        state.usage_of(task.requester).open_tasks += opened
    if status in SETTLED:
        activity.note(state, step, task.requester, status)
        step.counted[status] += 1
    if task.moved_at:
        step.timed.append((task.status, step.now - task.moved_at))
    task.moved_at = step.now
    tally(state, task, -1)
    task.status = status
    tally(state, task, +1)
    record(state, step, task, event, **detail)


def tally(state: LedgerState, task: TaskRecord, change: int) -> None:
    counts = state.submissions.put(state.submission_of(task)).counts
    counts[task.status] = counts.get(task.status, 0) + change


def record(state: LedgerState, step: Step, task: TaskRecord, event: str, /, **detail: Any) -> None:
    state.changed(task)
    cursor = state.count("events")
    row = EventRow(
        cursor,
        step.at,
        task.number,
        task.requester,
        event,
        task.status,
        task.revision,
        task.round,
        detail,
    )
    state.events.add(row)
    step.publish(subjects.events_of(task.requester, event), as_event(row, task.id))
    logged = {name: detail[name] for name in _LOGGED if name in detail}
    level = _LOG_LEVELS.get(event, "info")
    step.log(level, event, task=task.id, requester=task.requester, round=task.round, **logged)


def as_event(row: EventRow, task_id: str) -> Event:
    return Event(
        cursor=row.cursor,
        at=row.at,
        requester=row.requester,
        task=task_id,
        type=row.type,
        status=row.status,
        revision=row.revision,
        round=row.round,
        detail=row.detail,
    )
