"""A task stays blocked until all that it needs is accepted, and fails if any of that does."""

from bidproof.protocol.limits import MAX_NEEDS_BYTES, MIB
from bidproof.protocol.tasks import FINAL
from bidproof.runtime.core.step import Step
from bidproof_ledger.rows import NeedRow, Wait
from bidproof_ledger.rows.tasks import TaskRecord
from bidproof_ledger.rules.tasks import approvals, outcomes
from bidproof_ledger.state import LedgerState


def link(state: LedgerState, step: Step, task: TaskRecord) -> None:
    """Tie a new task, or a new revision, to the tasks that it needs."""
    for place, id in enumerate(task.terms.needs):
        need = state.by_id[task.requester, id]
        if task.revision == 1:
            state.needs.add(NeedRow(task.number, place, need.number))
        if task.terms.approval and not need.is_shown_for_approval:
            need.is_shown_for_approval = True
            state.changed(need)
        if need.status in FINAL:
            _resolve(state, step, task, need)
            continue
        state.waits.put(
            Wait(f"{need.number}/{task.number}", need.number, task.number, task.revision)
        )
        need.has_dependants = True
        state.changed(need)


def tell_dependants(state: LedgerState, step: Step) -> None:
    """Pass endings on, one generation and a bounded number per batch."""
    for wait in state.fetched.waits:
        task, need = state.tasks[wait.dependant], state.tasks[wait.need]
        # Either may have been retried since the wait was read.
        if need.status in FINAL and state.waits.get(wait.key) is wait:
            state.waits.drop(wait.key)
            if wait.revision == task.revision and not is_about_to_be_cancelled(state, task):
                _resolve(state, step, task, need)
    for ended in state.fetched.ended:
        # If it was retried and has ended anew, it may have waits that were not read.
        if state.ended.get(ended.number) is ended:
            state.ended.drop(ended.number)


def is_about_to_be_cancelled(state: LedgerState, task: TaskRecord) -> bool:
    key = state.submission_of(task).key
    return (
        state.is_cancelling(key)
        and state.sweeps[key].after < task.number <= state.sweeps[key].until
    )


def _resolve(state: LedgerState, step: Step, task: TaskRecord, need: TaskRecord) -> None:
    if task.status != "blocked":
        return
    if task.terms.for_each is not None and need.id not in task.terms.needs:  # so it is a child
        task.open_children = max(0, task.open_children - 1)
        state.changed(task)
        if not task.open_children:
            state.note_due(task)
        return
    if need.status != "accepted" or need.pruned:
        ending = {"failed": "failed", "cancelled": "was cancelled"}.get(need.status, "was pruned")
        outcomes.fail(
            state, step, task, "dependency_failure", f"it needs {need.id!r}, which {ending}"
        )
        return
    task.unmet_needs -= 1
    task.needs_bytes += need.output_bytes
    state.changed(task)
    if task.needs_bytes > MAX_NEEDS_BYTES:
        too_large = f"the results that it needs pass the limit of {MAX_NEEDS_BYTES // MIB} MiB"
        outcomes.fail(state, step, task, "dependency_failure", too_large)
    elif task.unmet_needs == 0:
        approvals.release_or_ask(state, step, task)
