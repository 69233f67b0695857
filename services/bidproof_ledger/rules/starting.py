"""Sets a task going: its first revision, or a later one."""

from bidproof.runtime.rules import Step
from bidproof_ledger.rules import dependencies, endings, lanes
from bidproof_ledger.rules.book import Book
from bidproof_ledger.rules.lifecycle import move
from bidproof_ledger.rules.records import TaskRecord


def set_going(book: Book, step: Step, task: TaskRecord) -> None:
    if task.terms.needs:
        dependencies.link(book, step, task)
    else:
        lanes.enqueue(book, step, task)
    endings.watch_deadline(book, step, task)


def retry(book: Book, step: Step, task: TaskRecord) -> None:
    """Begin a new revision, with none of the last one's rounds or answers."""
    task.revision += 1
    task.answers_from, task.answers_hash, task.bid = task.answers_count, "", None
    task.round, task.unmet_needs = 1, len(task.terms.needs)
    task.needs_bytes = task.cost = 0
    task.barred, task.favoured = list(task.shown), []
    task.shunned, task.feedback, task.verifiers = {}, [], []
    task.agent = task.owner = task.work = task.result_hash = task.error = None
    task.contested = task.flagged = False
    task.confidence, task.need_hashes = None, []
    book.ended.drop(task.number)
    move(book, step, task, "blocked" if task.terms.needs else "pending", "retried")
    set_going(book, step, task)
