"""A task that is not final by its deadline fails."""

from bidproof.protocol.tasks import FINAL
from bidproof.runtime.core.step import Step
from bidproof_ledger.rows import Deadline
from bidproof_ledger.rows.tasks import TaskRecord
from bidproof_ledger.rules.tasks.outcomes import fail
from bidproof_ledger.state import LedgerState


def fail_overdue(state: LedgerState, step: Step) -> None:
    for task in state.fetched.overdue:
        if task.status not in FINAL:
            _miss_deadline(state, step, task)


def watch_deadline(state: LedgerState, step: Step, task: TaskRecord) -> None:
    if task.terms.deadline and task.status not in FINAL:
        deadline = state.deadlines.put(Deadline(task.number, task.terms.deadline.timestamp()))
        state.next_deadline = min(state.next_deadline, deadline.at)
        if deadline.at <= step.now:
            _miss_deadline(state, step, task)


def _miss_deadline(state: LedgerState, step: Step, task: TaskRecord) -> None:
    fail(state, step, task, "timeout", f"its deadline passed while it was {task.status}")
