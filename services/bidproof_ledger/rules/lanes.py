"""Lets a window of each lane's tasks into the market, and keeps the rest in Postgres.

So no service's memory grows with the backlog, and a lane that is stuck holds up no other. The
lanes are bounded too: a requester's tasks of further kinds overflow, and wait for one to end.
"""

from pydantic_core import from_json

from bidproof.runtime.internal import Order, Recheck
from bidproof.runtime.leases import CRASHES_TO_ISOLATE
from bidproof.runtime.rules import Step
from bidproof.work import Brief, Lineage
from bidproof_ledger.rules import reserving
from bidproof_ledger.rules.book import Book
from bidproof_ledger.rules.records import Lane, Queued, TaskRecord, overflow_key


def enqueue(book: Book, step: Step, task: TaskRecord) -> None:
    is_full = book.lanes_left(task.requester) <= 0 or book.usage[task.requester].overflow
    if task.lane not in book.lanes and is_full:
        _overflow(book, task)
        return
    lane = _lane_of(book, task)
    # Reading a task back from the backlog is what brings its needs' results, or its old answers.
    if lane.backlog or book.room_in(lane) <= 0 or task.terms.needs or task.auditing:
        _hold_back(book, task, lane)
    else:
        _admit(book, step, task, lane)


def admit_from_backlog(book: Book, step: Step) -> None:
    for task in book.fetched.backlog_front:
        is_fresh = len(task.need_hashes) == len(task.terms.needs)
        if task.overflows:
            if task.lane in book.lanes or book.lanes_left(task.requester) > 0:
                _leave_overflow(book, task)
                _hold_back(book, task, _lane_of(book, task))
        elif _is_in_backlog(task) and is_fresh:
            lane = book.lanes[task.lane]
            if book.room_in(lane) > 0:
                _leave_backlog(book, task, lane)
                _admit(book, step, task, lane)


def auction_again(book: Book, step: Step, task: TaskRecord, not_before: float = 0) -> None:
    """Start the task's next attempt now if its submission allows, and otherwise when it does."""
    lane = book.lanes[task.lane]
    _leave_market(book, task, lane)
    if book.may_start_round(lane):
        _admit(book, step, task, lane, not_before)
    else:
        _hold_back(book, task, lane)


def leave(book: Book, task: TaskRecord) -> None:
    """Give up a task's place in the market or in the backlog, if it has one."""
    if task.overflows:
        _leave_overflow(book, task)
        return
    if not task.in_market and not _is_in_backlog(task):
        return
    lane = book.lanes[task.lane]
    (_leave_market if task.in_market else _leave_backlog)(book, task, lane)
    if not (lane.in_market or lane.backlog):
        book.lanes.drop(lane.key)
        book.lanes_of[task.requester] -= 1


def order_for(book: Book, task: TaskRecord, not_before: float = 0) -> Order:
    submission = book.submission_of(task)
    paid = sum(amount for _, amount in task.paid.values())
    terms, inline = task.terms, task.inline_input
    brief = Brief(
        requester=task.requester,
        task=task.id,
        round=task.round,
        capability=task.capability,
        input=inline and from_json(inline),
        input_hash=task.input_hash,
        input_omitted=inline is None,
        files=terms.files,
        output_schema=terms.output_schema,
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
        submission=submission.key,
        credits=None if submission.limits.budget is None else task.reserved_credits + paid,
        runs=task.reserved_runs if reserving.counts_runs(submission) else None,
        feedback=task.feedback,
        needs=[Lineage(id=id, result_hash=result_hash) for id, result_hash in needs],
        verify=terms.verify,
        pool=terms.pool,
        agent=terms.agent,
        priority=terms.priority,
        not_before=not_before,
        last_failure=task.last_failure,
        is_last_round=task.round >= terms.max_rounds,
        alone=task.crashes >= CRASHES_TO_ISOLATE,
        barred=task.barred,
        favoured=task.favoured,
        shunned=task.shunned,
    )


def _lane_of(book: Book, task: TaskRecord) -> Lane:
    if task.lane not in book.lanes:
        runs = 1 + task.terms.verify.checks
        book.lanes.put(Lane(task.lane, book.submission_of(task).key, round_runs=runs))
        book.lanes_of[task.requester] += 1
    return book.lanes[task.lane]


def _admit(book: Book, step: Step, task: TaskRecord, lane: Lane, not_before: float = 0) -> None:
    book.lanes.put(lane).in_market += 1
    book.take_places(task)
    task.in_market = True
    task.attempt += 1
    reserving.open_round(book, task, lane)
    order = order_for(book, task, not_before)
    if not task.auditing:
        step.send("auctioneer", order)
        return
    others = book.fetched.answers[task.number]
    recheck = Recheck(
        order=order.model_copy(update={"is_last_round": True}),
        result=next(answer for answer in others if answer.work == task.work),
        others=[answer for answer in others if answer.work != task.work],
        seen=[*task.shown, *book.fetched.exposed.get(task.number, ())],
        expected=task.terms.expected,
    )
    step.send("verifier", recheck)


def _is_in_backlog(task: TaskRecord) -> bool:
    return not task.in_market and (task.status == "pending" or task.auditing)


def _leave_market(book: Book, task: TaskRecord, lane: Lane) -> None:
    book.lanes.put(lane).in_market -= 1
    book.free_places(task)
    task.in_market = False
    reserving.close_round(book, task)


def _hold_back(book: Book, task: TaskRecord, lane: Lane) -> None:
    book.lanes.put(lane).backlog += 1
    book.backlog.put(Queued(task.number, task.lane, task.terms.priority))


def _leave_backlog(book: Book, task: TaskRecord, lane: Lane) -> None:
    book.lanes.put(lane).backlog -= 1
    book.backlog.erase(task.number)


def _overflow(book: Book, task: TaskRecord) -> None:
    task.overflows = True
    book.changed(task)
    book.usage_of(task.requester).overflow += 1
    book.backlog.put(Queued(task.number, overflow_key(task.requester), task.terms.priority))


def _leave_overflow(book: Book, task: TaskRecord) -> None:
    task.overflows = False
    book.changed(task)
    book.usage_of(task.requester).overflow -= 1
    book.backlog.erase(task.number)
