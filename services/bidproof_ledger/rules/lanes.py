"""Lets a window of each lane's tasks into the market, and keeps the rest in Postgres.

So no service's memory grows with the backlog, and a lane that is stuck holds up no other.
"""

from pydantic_core import from_json

from bidproof.limits import MAX_INLINE_BYTES
from bidproof.runtime.internal import Order
from bidproof.runtime.rules import Step
from bidproof.work import Brief, Lineage
from bidproof_ledger.rules.book import Book
from bidproof_ledger.rules.records import Lane, Queued, TaskRecord


def enqueue(book: Book, step: Step, task: TaskRecord) -> None:
    lane = book.lanes.put(book.lanes.get(task.lane) or Lane(task.lane))
    # A task with needs always takes the backlog, since reading it back names their results.
    if lane.backlog or lane.in_market >= book.tuning.lane_window or task.terms.needs:
        lane.backlog += 1
        book.backlog.put(Queued(task.number, task.lane, task.terms.priority))
    else:
        _admit(book, step, task, lane)


def admit_from_backlog(book: Book, step: Step) -> None:
    for task in book.fetched.backlog_front:
        if task.status == "pending" and not task.in_market:
            lane = book.lanes.put(book.lanes[task.lane])
            lane.backlog -= 1
            book.backlog.erase(task.number)
            _admit(book, step, task, lane)


def leave(book: Book, task: TaskRecord) -> None:
    """Give up a task's place in the market or in the backlog, if it has one."""
    if not task.in_market and task.status != "pending":
        return
    lane = book.lanes.put(book.lanes[task.lane])
    if task.in_market:
        task.in_market = False
        lane.in_market -= 1
    else:
        lane.backlog -= 1
        book.backlog.erase(task.number)
    if not (lane.in_market or lane.backlog):
        book.lanes.drop(lane.key)


def send_to_auction(book: Book, step: Step, task: TaskRecord, not_before: float = 0) -> None:
    task.attempt += 1
    book.changed(task)
    step.send("auctioneer", order_for(task, not_before))


def order_for(task: TaskRecord, not_before: float = 0) -> Order:
    terms = task.terms
    inline = task.input_json if len(task.input_json or b"") <= MAX_INLINE_BYTES else None
    brief = Brief(
        requester=task.requester,
        task=task.id,
        round=task.round,
        capability=task.capability,
        input=inline and from_json(inline),
        input_hash=task.input_hash,
        input_omitted=inline is None,
        parent=terms.parent,
        objective=terms.objective,
        min_score=terms.min_score,
        max_price=terms.max_price,
        timeout=terms.timeout,
    )
    needs = zip(terms.needs, task.need_hashes, strict=True)
    return Order(
        number=task.number,
        attempt=task.attempt,
        brief=brief,
        needs=[Lineage(id=id, result_hash=result_hash) for id, result_hash in needs],
        verify=terms.verify,
        pool=terms.pool,
        agent=terms.agent,
        priority=terms.priority,
        not_before=not_before,
        barred=task.barred,
        shunned=task.shunned,
    )


def _admit(book: Book, step: Step, task: TaskRecord, lane: Lane) -> None:
    lane.in_market += 1
    task.in_market = True
    send_to_auction(book, step, task)
