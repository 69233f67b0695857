"""Sets a task going: its first revision, or a later one."""

from bidproof.market.messages import Trace
from bidproof.runtime.core.step import Step
from bidproof_ledger.rows.tasks import TaskRecord
from bidproof_ledger.rules.tasks import admission, approvals, dependencies
from bidproof_ledger.rules.tasks.deadlines import watch_deadline
from bidproof_ledger.rules.tasks.lifecycle import move
from bidproof_ledger.state import LedgerState


def start(state: LedgerState, step: Step, task: TaskRecord) -> None:
    if task.terms.needs:
        dependencies.link(state, step, task)
    elif task.terms.approval:
        approvals.release_or_ask(state, step, task)
    else:
        admission.enqueue(state, step, task)
    watch_deadline(state, step, task)


def retry(
    state: LedgerState,
    step: Step,
    task: TaskRecord,
    *,
    keeps_approval: bool = False,
    new_trace: Trace | None = None,
) -> None:
    """Begin a new revision, with none of the last one's rounds or answers, nor its approval."""
    task.answers_from, task.answers_hash, task.bid = task.answers_count, "", None
    task.round, task.unmet_needs = 1, len(task.terms.needs)
    task.needs_bytes = task.cost = 0
    task.barred, task.favoured = list(task.shown), []
    task.contested_fields = []
    task.gave_back, task.feedback, task.verifiers = {}, [], []
    task.agent = task.owner = task.work = task.result_hash = task.error = None
    task.earlier, task.unable = None, {}
    task.contested = task.flagged = task.is_known = False
    task.confidence, task.need_hashes = None, []
    state.ended.drop(task.number)
    move(state, step, task, "retried")
    task.trace = new_trace or task.trace
    if not keeps_approval:
        task.approval, task.earlier_approval = None, task.last_approval
    if task.lacks_approval and task.terms.for_each is not None:
        state.note_due(task)  # its children ran on the approval that it has lost
    start(state, step, task)
