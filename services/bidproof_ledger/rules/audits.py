"""When an agent is caught, what rested on it is checked again, and corrected if it was wrong."""

from bidproof.runtime.internal import Caught, Outcome, scope_of
from bidproof.runtime.rules import Step
from bidproof.tasks import SETTLED
from bidproof_ledger.rules import answers, endings, lanes, log, notices, payments, starting
from bidproof_ledger.rules.book import Book
from bidproof_ledger.rules.lifecycle import record
from bidproof_ledger.rules.records import Correction, Suspicion, TaskRecord


def on_caught(book: Book, step: Step, caught: Caught) -> None:
    for requester in [caught.requester] if caught.requester else book.usage:
        key = f"{caught.agent}/{scope_of(caught.capability, requester)}"
        book.suspicions.put(Suspicion(key, book.counters["tasks"].value + 1, caught.horizon))


def open_audits(book: Book, step: Step) -> None:
    """An audit takes its lane like any round, so limits and pauses hold for it too."""
    page = book.fetched.suspicion
    if not page or book.suspicions.get(page.chore.key) is not page.chore:
        return
    for task in page.tasks:
        rests_on_agents = task.status == "accepted" and task.basis != "decision"
        if rests_on_agents and task.paid and not (task.auditing or task.pruned):
            task.auditing = True
            book.changed(task)
            book.submissions.put(book.submission_of(task)).audits += 1
            lanes.enqueue(book, step, task)
    suspicion = book.suspicions.put(page.chore)
    suspicion.left -= len(page.tasks)
    if page.next and suspicion.left > 0:
        suspicion.before = page.next
    else:
        book.suspicions.drop(suspicion.key)


def conclude(book: Book, step: Step, task: TaskRecord, outcome: Outcome) -> None:
    lanes.leave(book, task)
    task.auditing = False
    book.submission_of(task).audits -= 1
    upheld = outcome.basis and not outcome.winner
    if upheld and not outcome.verdicts:
        return
    superseded = {"agent": task.agent, "result_hash": task.result_hash}
    task.revision += not upheld
    answers.take_outcome(book, task, outcome)
    votes, new = outcome.votes, {verdict.work for verdict in outcome.verdicts}
    payments.pay_after_recheck(book, task, votes, new, stands=outcome.basis is not None)
    if upheld:
        record(book, step, task, "audited", confidence=task.confidence, votes=votes)
        log.append_task(book, step, "audit", task, votes)
        return
    task.basis = outcome.basis
    detail = {"agent": task.agent, "basis": task.basis, "confidence": task.confidence}
    record(book, step, task, "corrected", superseded=superseded, votes=votes, **detail)
    book.corrections.put(Correction(task.number, changed=True))
    if outcome.basis:
        task.baseline_at = log.append_task(book, step, "correction", task, votes) + 1
        notices.notify_owner(book, step, task)
    else:
        book.ended.drop(task.number)
        task.note_shown(book.fetched.exposed.get(task.number, ()))
        endings.dispute(book, step, task, outcome.failure_class, outcome.message, votes=votes)
        if task.status == "disputed":  # a failure is final, and so was logged as it ended
            log.append_task(book, step, "correction", task, votes)


def tell_of_corrections(book: Book, step: Step) -> None:
    """Flag all that was built on a corrected result. What is not finished yet begins anew."""
    page = book.fetched.correction
    if not page or book.corrections.get(page.chore.number) is not page.chore:
        return
    source = book.tasks[page.chore.number]
    for task in page.tasks:
        if page.chore.changed and task.status not in SETTLED:
            endings.leave_market(book, step, task)
            starting.retry(book, step, task)
        elif task.status not in ("failed", "cancelled") and not task.flagged:
            task.flagged = True
            record(book, step, task, "flagged", need=source.id)
            book.corrections.put(
                book.corrections.get(task.number) or Correction(task.number, False)
            )
    if page.next:
        book.corrections.put(page.chore).after = page.next
    else:
        book.corrections.drop(source.number)
