"""Erases the payloads of old final tasks. The log keeps their hashes, and notes the erasing."""

from bidproof.operations import Prune, PrunedTasks
from bidproof.runtime.rules import Request, Step
from bidproof.tasks import FINAL
from bidproof_ledger.rules import log
from bidproof_ledger.rules.book import Book
from bidproof_ledger.rules.records import Pruned


def on_prune(book: Book, step: Step, request: Request[Prune]) -> PrunedTasks:
    page = book.fetched.prunable[request.body]
    input_bytes, below = page.chore.input_bytes, page.chore.below
    tasks = [t for t in page.tasks if t.status in FINAL and not (t.pruned or t.auditing)]
    for task in tasks:
        book.usage_of(task.requester).stored_bytes -= input_bytes[task.number] + task.charged_bytes
        task.pruned, task.feedback = True, []
        task.answers_bytes = task.charged_bytes = 0
        task.error = task.error and task.error.model_copy(update={"message": "pruned"})
        book.changed(task)
        book.pruned.add(Pruned(task.number))
    if tasks:
        log.append(book, step, "pruning", below=below, tasks=len(tasks), by=request.sender.name)
    return PrunedTasks(count=len(tasks), next=page.next)
