"""When an agent is caught, what rested on it is checked again, and corrected if it was wrong."""

from bidproof.market.messages import Caught, Outcome, scope_of
from bidproof.protocol.tasks import CHOSEN, SETTLED
from bidproof.runtime.core.step import Step
from bidproof_ledger.rows import Correction, Suspicion
from bidproof_ledger.rows.tasks import TaskRecord
from bidproof_ledger.rules import involvement, log, notices
from bidproof_ledger.rules.money import payments
from bidproof_ledger.rules.tasks import admission, answers, joins, outcomes, start
from bidproof_ledger.rules.tasks.lifecycle import record
from bidproof_ledger.state import LedgerState


def on_caught(state: LedgerState, step: Step, caught: Caught) -> None:
    if caught.was_wrong and caught.requester:
        involvement.totals_of(state, caught.agent, caught.capability, caught.requester).caught += 1
    for requester in [caught.requester] if caught.requester else state.usage:
        key = f"{caught.agent}/{scope_of(caught.capability, requester)}"
        state.suspicions.put(Suspicion(key, state.counters["tasks"].value + 1, caught.horizon))


def open_audits(state: LedgerState, step: Step) -> None:
    """An audit takes its lane like any round, so limits and pauses hold for it too."""
    page = state.fetched.suspicion
    if not page or state.suspicions.get(page.job.key) is not page.job:
        return
    for task in page.tasks:
        rests_on_agents = task.status == "accepted" and task.basis not in CHOSEN
        # Its verifiers would get the corrected results of its needs, which nobody approved.
        is_other_work = task.flagged and task.approval
        if rests_on_agents and task.paid and not (task.auditing or task.pruned or is_other_work):
            task.auditing = True
            state.changed(task)
            state.changed_submission(task).audits += 1
            admission.enqueue(state, step, task)
    suspicion = state.suspicions.put(page.job)
    suspicion.left -= len(page.tasks)
    if page.next and suspicion.left > 0:
        suspicion.before = page.next
    else:
        state.suspicions.drop(suspicion.key)


def conclude(state: LedgerState, step: Step, task: TaskRecord, outcome: Outcome) -> None:
    _end_audit(state, task)
    upheld = outcome.basis and not outcome.winner
    if upheld and not outcome.verdicts:
        return
    superseded = {"agent": task.agent, "result_hash": task.result_hash}
    task.revision += not upheld
    if not (upheld or task.is_agents_own):
        answers.adopt(task, answers.executors(task, state.fetched.answers[task.number]))
    answers.take_outcome(state, task, outcome)
    votes, new = outcome.votes, {verdict.work for verdict in outcome.verdicts}
    paid = votes + answers.assembled_from(task, outcome)
    payments.pay_after_recheck(state, task, paid, new, stands=outcome.basis is not None)
    if upheld:
        record(state, step, task, "audited", confidence=task.confidence, votes=votes)
        log.append_task(state, step, "audit", task, votes)
        return
    task.basis = outcome.basis
    detail = {"agent": task.agent, "basis": task.basis, "confidence": task.confidence}
    record(state, step, task, "corrected", superseded=superseded, votes=votes, **detail)
    state.corrections.put(Correction(task.number, changed=True))
    if outcome.basis:
        task.baseline_at = log.append_task(state, step, "correction", task, votes) + 1
        notices.notify_owner(state, step, task)
    else:
        state.ended.drop(task.number)
        task.note_shown(state.fetched.exposed.get(task.number, ()))
        outcomes.dispute(state, step, task, outcome.failure_class, outcome.message, votes=votes)
        if task.status == "disputed":  # a failure is final, and so was logged as it ended
            log.append_task(state, step, "correction", task, votes)


def tell_of_corrections(state: LedgerState, step: Step) -> None:
    """Flag all that was built on a corrected result. What is not finished yet begins anew."""
    page = state.fetched.correction
    if not page or state.corrections.get(page.job.number) is not page.job:
        return
    source = state.tasks[page.job.number]
    for task in page.tasks:
        is_parent = source.id not in task.terms.needs
        if is_parent and joins.on_child_corrected(state, step, task):
            continue
        if page.job.changed and task.status not in SETTLED:
            outcomes.leave_market(state, step, task)
            start.retry(state, step, task)
        elif task.status not in ("failed", "cancelled") and not task.flagged:
            if task.approval and task.auditing and not task.in_market:
                _end_audit(state, task)  # it would begin on inputs that nobody approved
            task.flagged = True
            record(state, step, task, "flagged", need=source.id)
            state.corrections.put(
                state.corrections.get(task.number) or Correction(task.number, False)
            )
    if page.next:
        state.corrections.put(page.job).after = page.next
    else:
        state.corrections.drop(source.number)


def _end_audit(state: LedgerState, task: TaskRecord) -> None:
    admission.leave(state, task)
    task.auditing = False
    state.changed_submission(task).audits -= 1
