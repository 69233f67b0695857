"""Erases the payloads of old final tasks. The log keeps their hashes, and notes the erasing."""

from bidproof.market.dispute_messages import Erased
from bidproof.protocol.admin import Prune, PrunedTasks
from bidproof.protocol.tasks import FINAL
from bidproof.runtime.core.step import Request, Step
from bidproof_ledger.rows import Rewrite
from bidproof_ledger.rows.tasks import TaskRecord
from bidproof_ledger.rules import events, log
from bidproof_ledger.state import LedgerState


def on_prune(state: LedgerState, step: Step, request: Request[Prune]) -> PrunedTasks:
    page = state.fetched.prunable[request.body]
    input_bytes, below = page.job.input_bytes, page.job.below
    ended = [task for task in page.tasks if task.status in FINAL and not task.auditing]
    count = sum(not task.pruned for task in ended)
    erased = set()
    for task in ended:
        if not task.pruned:
            usage = state.usage_of(task.requester)
            usage.stored_bytes -= input_bytes[task.number] + task.charged_bytes
        # 0.1.0 left known answers and disputes behind, so a pruned task may need this again.
        if not task.pruned or task.terms.expected is not None:
            _erase(state, task)
            erased.add(task.number)
        if task.was_disputed or task.terms.approval:
            step.send("decisions", Erased(number=task.number, revision=task.revision))
    events.erase_details(state, erased)
    if count:
        log.append(state, step, "pruning", below=below, tasks=count, by=request.sender.name)
    return PrunedTasks(count=count, next=page.next)


def _erase(state: LedgerState, task: TaskRecord) -> None:
    task.pruned, task.pruned_revision, task.feedback = True, task.revision, []
    task.contested_fields = []
    task.answers_bytes = task.charged_bytes = 0
    submission = state.submission_of(task)
    if task.error and submission.paused and task.error.message[:100] in submission.paused:
        state.submissions.put(submission).paused = "paused; resume it to go on"
    task.error = task.error and task.error.model_copy(update={"message": "pruned"})
    task.set_expected(None)
    state.changed(task)
    state.rewrites.add(Rewrite(task.number, b"null", task.terms_json, erases=True))
