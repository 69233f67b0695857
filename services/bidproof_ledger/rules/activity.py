"""Counts by the minute, so that a chart need not read the events."""

from bidproof.runtime.rules import Step
from bidproof_ledger.rules.book import Book
from bidproof_ledger.rules.records import ActivityRow


def note(book: Book, step: Step, requester: str, what: str, amount: int = 1) -> None:
    minute = int(step.now // 60)
    row = book.this_minute.get(requester)
    if row is None or row.minute != minute:
        row = book.this_minute[requester] = ActivityRow(step.new_id(), requester, minute)
    book.activity.put(row).counts[what] = row.counts.get(what, 0) + amount
