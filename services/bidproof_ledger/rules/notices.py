"""Tells an owner of each accepted result, and keeps the notice until it has been fetched."""

from bidproof.requests import FetchNotices, NoticePage
from bidproof.runtime.rules import Request, Step
from bidproof.views import Notice
from bidproof_ledger.rules.book import Book
from bidproof_ledger.rules.records import KeptNotice, TaskRecord, baseline_name

NOTICES_PER_PAGE = 200


def notify_owner(book: Book, step: Step, task: TaskRecord) -> None:
    assert task.agent and task.owner and task.baseline_at
    terms = task.terms
    parent = book.by_id.get((task.requester, terms.parent)) if terms.parent else None
    objective = (parent and parent.terms.objective) or terms.objective
    kept = KeptNotice(
        task.baseline_at,
        task.owner,
        step.at,
        task.agent,
        task.requester,
        task.id,
        terms.parent,
        objective,
    )
    step.tell(task.agent, "notice", _shown(book.notices.put(kept)))


def on_fetch(book: Book, step: Step, request: Request[FetchNotices]) -> NoticePage:
    """A notice is dropped only once its reader says it came, so a lost reply loses none."""
    owner = request.sender.owner
    for number in request.body.received:
        if (kept := book.notices.get(number)) and kept.owner == owner:
            book.notices.drop(number)
    left = [kept for _, kept in sorted(book.notices.items()) if kept.owner == owner]
    return NoticePage(notices=[_shown(kept) for kept in left[:NOTICES_PER_PAGE]])


def _shown(kept: KeptNotice) -> Notice:
    return Notice(
        number=kept.number,
        at=kept.at,
        agent=kept.agent,
        requester=kept.requester,
        task=kept.task,
        parent=kept.parent,
        objective=kept.objective,
        baseline=baseline_name(kept.task),
    )
