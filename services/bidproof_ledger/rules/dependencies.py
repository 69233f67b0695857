"""A task stays blocked until all that it needs is accepted, and fails if any of that does."""

from bidproof.limits import MAX_NEEDS_BYTES, MIB
from bidproof.runtime.rules import Step
from bidproof.tasks import FINAL
from bidproof_ledger.rules import endings, lanes
from bidproof_ledger.rules.book import Book
from bidproof_ledger.rules.lifecycle import move
from bidproof_ledger.rules.records import NeedRow, TaskRecord, Wait


def link(book: Book, step: Step, task: TaskRecord) -> None:
    """Tie a new task, or a new revision, to the tasks that it needs."""
    for place, id in enumerate(task.terms.needs):
        need = book.by_id[task.requester, id]
        if task.revision == 1:
            book.needs.add(NeedRow(task.number, place, need.number))
        if need.status in FINAL:
            _resolve(book, step, task, need)
            continue
        book.waits.put(
            Wait(f"{need.number}/{task.number}", need.number, task.number, task.revision)
        )
        need.has_dependants = True
        book.changed(need)


def tell_dependants(book: Book, step: Step) -> None:
    """Pass endings on, one generation and a bounded number per batch."""
    for wait in book.fetched.waits:
        task, need = book.tasks[wait.dependant], book.tasks[wait.need]
        # Either may have been retried since the wait was read.
        if need.status in FINAL and book.waits.get(wait.key) is wait:
            book.waits.drop(wait.key)
            if wait.revision == task.revision and not _is_about_to_be_cancelled(book, task):
                _resolve(book, step, task, need)
    for ended in book.fetched.ended:
        # If it was retried and has ended anew, it may have waits that were not read.
        if book.ended.get(ended.number) is ended:
            book.ended.drop(ended.number)


def _is_about_to_be_cancelled(book: Book, task: TaskRecord) -> bool:
    key = book.submission_of(task).key
    return (
        book.is_cancelling(key) and book.sweeps[key].after < task.number <= book.sweeps[key].until
    )


def _resolve(book: Book, step: Step, task: TaskRecord, need: TaskRecord) -> None:
    if task.status != "blocked":
        return
    if need.status != "accepted" or need.pruned:
        ending = {"failed": "failed", "cancelled": "was cancelled"}.get(need.status, "was pruned")
        endings.fail(
            book, step, task, "dependency_failure", f"it needs {need.id!r}, which {ending}"
        )
        return
    task.unmet_needs -= 1
    task.needs_bytes += need.output_bytes
    book.changed(task)
    if task.needs_bytes > MAX_NEEDS_BYTES:
        too_large = f"the results that it needs pass the limit of {MAX_NEEDS_BYTES // MIB} MiB"
        endings.fail(book, step, task, "dependency_failure", too_large)
    elif task.unmet_needs == 0:
        move(book, step, task, "pending", "released")
        lanes.enqueue(book, step, task)
