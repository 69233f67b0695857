"""The statuses that a task passes through, and the events that move it."""

from typing import Any, Literal

from bidproof.market.approval_messages import ApprovalWithdrawn
from bidproof.market.dispute_messages import Undisputed
from bidproof.protocol.approvals import WAITING, WITHDRAWN
from bidproof.protocol.for_each import is_child_id
from bidproof.protocol.tasks import SETTLED, Status
from bidproof.runtime.core.codec import to_json
from bidproof.runtime.core.step import Step
from bidproof_ledger.rows import NewEvent
from bidproof_ledger.rows.tasks import TaskRecord
from bidproof_ledger.rules import activity, involvement, traces
from bidproof_ledger.rules.money import reservations, sample
from bidproof_ledger.state import LedgerState

Move = Literal[
    "released",
    "awarded",
    "delivered",
    "abandoned",
    "postponed",
    "interrupted",
    "rejected",
    "accepted",
    "disputed",
    "failed",
    "cancelled",
    "retried",
]

# By status and event, the next status. Any other move is a bug.
#
# `retried` begins a new revision, which is `blocked` instead if the task has needs or `approval`.
# It comes to an unfinished task when a result that it needs is corrected, and to an accepted one
# that was pruned and is submitted again. An accepted task is otherwise moved only by a recheck,
# and a failed one is accepted only by a review. A blocked one is accepted only by joining its
# children's outputs.
_ANY_TIME: dict[Move, Status] = {"failed": "failed", "cancelled": "cancelled", "retried": "pending"}
TRANSITIONS: dict[Status, dict[Move, Status]] = {
    "blocked": {"released": "pending", "accepted": "accepted", **_ANY_TIME},
    "pending": {"awarded": "running", **_ANY_TIME},
    "running": {
        "delivered": "verifying",
        "abandoned": "pending",
        "postponed": "pending",
        "interrupted": "pending",
        **_ANY_TIME,
    },
    "verifying": {
        "accepted": "accepted",
        "rejected": "pending",
        "disputed": "disputed",
        **_ANY_TIME,
    },
    "disputed": {"accepted": "accepted", **_ANY_TIME},
    "accepted": {"disputed": "disputed", "failed": "failed", "retried": "pending"},
    "failed": {"retried": "pending", "accepted": "accepted"},
    "cancelled": {"retried": "pending"},
}

_LOG_LEVELS = {"submitted": "debug", "released": "debug", "awarded": "debug", "delivered": "debug"}
# The rest of an event's detail may quote a payload.
_LOGGED = ("agent", "basis", "failure_class")


def move(state: LedgerState, step: Step, task: TaskRecord, event: Move, /, **detail: Any) -> None:
    """The only way in which a task's status changes."""
    assert event in TRANSITIONS[task.status], f"a {task.status} task cannot be {event}"
    status = TRANSITIONS[task.status][event]
    if task.status == "disputed" and task.decided_revision != task.revision:
        step.send("decisions", Undisputed(number=task.number, revision=task.revision))
    if task.approval and task.approval.status == WAITING:
        task.approval = task.approval.model_copy(update={"status": WITHDRAWN})
        step.send("decisions", ApprovalWithdrawn(number=task.number, revision=task.revision))
    if event == "retried" and task.trace:
        traces.note_retry(step, task, task.trace)
    if event == "retried":
        set_superseded(state, task, False)
        task.revision += 1
        status = "blocked" if task.terms.needs or task.terms.approval else status
    if task.status == "disputed":
        reservations.end_dispute(state, task)
    if opened := (task.status in SETTLED) - (status in SETTLED):
        activity.note(state, step, task.requester, "backlog", opened)
        state.usage_of(task.requester).open_tasks += opened
        involvement.tally(state, task, -opened)
    if status in SETTLED:
        activity.note(state, step, task.requester, status)
        step.counted[status] += 1
        step.measured["tasks", task.capability, status] += 1
    if task.moved_at:
        step.timed.append((task.status, step.now - task.moved_at))
    task.moved_at = step.now
    tally(state, task, -1)
    was_disputed, task.status = task.status == "disputed", status
    if task.trace and status in SETTLED:
        traces.note_ending(step, task, task.trace, was_disputed=was_disputed)
    if event == "retried":
        task.unpaid, task.counted, task.runs_by = 0, [], {}
    tally(state, task, +1)
    record(state, step, task, event, **detail)


def tally(state: LedgerState, task: TaskRecord, change: int) -> None:
    if task.superseded:
        return
    submission = state.changed_submission(task)
    submission.counts[task.status] = submission.counts.get(task.status, 0) + change
    if task.terms.parent and is_child_id(task.id):
        submission.child_counts[task.status] = submission.child_counts.get(task.status, 0) + change
    sample.tally(submission, task, change)
    if task.status == "failed":
        # It may have been paid for an answer that 0.1.0 stored, and never added.
        submission.wasted += change * max(0, task.unpaid)


def set_superseded(state: LedgerState, task: TaskRecord, superseded: bool) -> None:
    # Agreement tells of the agents as they are now, and not of what they said before an edit.
    if sign := task.superseded - superseded:
        submission = state.changed_submission(task)
        for agent, (answers, agreed) in task.agreement.items():
            share = submission.share_of(agent)
            share.answers += sign * answers
            share.agreed += sign * agreed
    tally(state, task, -1)
    if task.child_count and task.superseded != superseded:
        state.note_due(task)
    task.superseded = superseded
    tally(state, task, +1)
    state.changed(task)


def record(state: LedgerState, step: Step, task: TaskRecord, event: str, /, **detail: Any) -> None:
    """Add an event to a task's history. Called by itself, it changes no status."""
    state.changed(task)
    involvement.note_event(state, step, task, event, detail)
    if event == "corrected" and task.trace and task.basis:  # or else a move follows
        traces.note_ending(step, task, task.trace)
    state.new_events.append(
        NewEvent(task, event, task.status, task.revision, task.round, to_json(detail))
    )
    logged = {name: detail[name] for name in _LOGGED if name in detail}
    level = _LOG_LEVELS.get(event, "info")
    step.log(level, event, task=task.id, requester=task.requester, round=task.round, **logged)
