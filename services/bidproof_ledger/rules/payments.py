"""Who is paid: an accepted result, and the verdicts that match the outcome of its round."""

from collections.abc import Sequence

from bidproof.runtime.internal import Vote
from bidproof_ledger.rules.book import Book
from bidproof_ledger.rules.records import AccountRow, TaskRecord, Transfer


def pay_for_acceptance(book: Book, task: TaskRecord, votes: Sequence[Vote]) -> None:
    assert task.work and task.agent
    _settle(book, task, task.work, task.agent, task.price, matched=True)
    for vote in votes:
        _settle(book, task, vote.work, vote.agent, vote.price, matched=vote.agrees)


def pay_for_rejection(book: Book, task: TaskRecord, votes: Sequence[Vote]) -> None:
    """Reviewers are paid for refuting a result, or it would pay to approve everything.

    A recomputation is kept, and is paid only if it matches the result that is accepted in the end.
    """
    assert task.work and task.agent
    if not task.terms.verify.recomputes:
        _settle(book, task, task.work, task.agent, task.price, matched=False)
    for vote in votes:
        if vote.evidence is not None:
            _settle(book, task, vote.work, vote.agent, vote.price, matched=not vote.agrees)


def _settle(
    book: Book, task: TaskRecord, work: str, agent: str, price: int, *, matched: bool
) -> None:
    amount = price * matched
    submission = book.submissions.put(book.submission_of(task))
    answers, agreed, earned = submission.agents.get(agent, (0, 0, 0))
    submission.agents[agent] = (answers + 1, agreed + matched, earned + amount)
    if amount:
        payer, payee = _account(book, "requester", task.requester), _account(book, "agent", agent)
        book.transfers.add(Transfer(task.number, work, payer.name, payee.name, amount))
        payer.balance -= amount
        payee.balance += amount
        submission.spent += amount
        task.cost += amount


def _account(book: Book, kind: str, principal: str) -> AccountRow:
    name = f"{kind}:{principal}"
    account = book.accounts.get(name) or AccountRow(name, book.principals[principal].owner)
    return book.accounts.put(account)
