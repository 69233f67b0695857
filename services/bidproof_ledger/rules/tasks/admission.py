"""Lets a window of each lane's tasks into the market, and keeps the rest in Postgres.

So no service's memory grows with the backlog, and a lane that is stuck holds up no other. The
lanes are bounded too: a requester's tasks of further kinds overflow, and wait for one to end.
"""

from msgspec import Raw
from msgspec.structs import replace

from bidproof.market.leases import CRASHES_TO_ISOLATE
from bidproof.market.messages import Brief, Order, Recheck
from bidproof.protocol.tasks import Reuse
from bidproof.protocol.work import Lineage
from bidproof.runtime.core.step import Step
from bidproof_ledger.rows import Lane, Queued, overflow_key
from bidproof_ledger.rows.tasks import TaskRecord
from bidproof_ledger.rules.money import reservations
from bidproof_ledger.rules.tasks import answers
from bidproof_ledger.state import LedgerState


def enqueue(state: LedgerState, step: Step, task: TaskRecord) -> None:
    is_full = state.lanes_left(task.requester) <= 0 or state.usage[task.requester].overflow
    if task.lane not in state.lanes and is_full:
        _overflow(state, task)
        return
    lane = _lane_of(state, task)
    # Reading a task back from the backlog is what brings its needs' results, or its old answers.
    if lane.backlog or state.room_in(lane) <= 0 or task.terms.needs or task.auditing:
        _hold_back(state, task, lane)
    else:
        _admit(state, step, task, lane)


def admit_from_backlog(state: LedgerState, step: Step) -> None:
    is_correcting = any(correction.changed for correction in state.corrections.values())
    for task in state.fetched.backlog_front:
        is_fresh = len(task.need_hashes) == len(task.terms.needs)
        # A correction that has yet to reach it may have changed what was approved.
        is_fresh &= not (is_correcting and task.approval and task.terms.needs)
        if task.overflows:
            if task.lane in state.lanes or state.lanes_left(task.requester) > 0:
                _leave_overflow(state, task)
                _hold_back(state, task, _lane_of(state, task))
        elif _is_in_backlog(task) and is_fresh:
            lane = state.lanes[task.lane]
            if state.room_in(lane) > 0:
                _leave_backlog(state, task, lane)
                _admit(state, step, task, lane)


def auction_again(state: LedgerState, step: Step, task: TaskRecord, not_before: float = 0) -> None:
    """Start the task's next attempt now if its submission allows, and otherwise when it does."""
    lane = state.lanes[task.lane]
    _leave_market(state, task, lane)
    if state.may_start_round(lane):
        _admit(state, step, task, lane, not_before)
    else:
        _hold_back(state, task, lane)


def leave(state: LedgerState, task: TaskRecord) -> None:
    """Give up a task's place in the market or in the backlog, if it has one."""
    if task.overflows:
        _leave_overflow(state, task)
        return
    if not task.in_market and not _is_in_backlog(task):
        return
    lane = state.lanes[task.lane]
    (_leave_market if task.in_market else _leave_backlog)(state, task, lane)
    if not (lane.in_market or lane.backlog):
        state.lanes.drop(lane.key)
        state.lanes_of[task.requester] -= 1


def order_for(state: LedgerState, task: TaskRecord, not_before: float = 0) -> Order:
    submission = state.submission_of(task)
    paid = sum(amount for _, amount in task.paid.values())
    terms, inline = task.terms, task.inline_input
    brief = Brief(
        requester=task.requester,
        task=task.id,
        round=task.round,
        capability=task.capability,
        input=Raw(inline or b"null"),
        input_hash=task.input_hash,
        input_omitted=inline is None,
        files=terms.files,
        output_schema=terms.output_schema,
        parent=terms.parent,
        objective=terms.objective,
        min_score=terms.min_score,
        max_price=terms.max_price,
        timeout=terms.timeout,
        row=(terms.reuse.row or task.id) if terms.reuse else None,
        fresh=_freshness(task, terms.reuse) if terms.reuse else None,
    )
    needs = zip(terms.needs, task.need_hashes, strict=True)
    return Order(
        number=task.number,
        attempt=task.attempt,
        brief=brief,
        submission=submission.key,
        credits=None if submission.limits.budget is None else task.reserved_credits + paid,
        runs=task.reserved_runs if reservations.counts_runs(submission) else None,
        feedback=task.feedback,
        needs=[Lineage(id=id, result_hash=result_hash) for id, result_hash in needs],
        verify=terms.verify,
        pool=terms.pool,
        agent=terms.agent,
        reference=terms.reference,
        priority=terms.priority,
        not_before=not_before,
        last_failure=task.last_failure,
        is_last_round=task.round >= terms.max_rounds,
        alone=task.crashes >= CRASHES_TO_ISOLATE,
        earlier=task.earlier,
        trace=task.trace,
        barred=task.barred,
        favoured=task.favoured,
        gave_back=task.gave_back,
        unable=task.unable,
    )


def _freshness(task: TaskRecord, reuse: Reuse) -> str | None:
    """A retry asks for new answers."""
    return reuse.fresh if task.revision == 1 else f"{task.number}.{task.revision}"


def _lane_of(state: LedgerState, task: TaskRecord) -> Lane:
    if task.lane not in state.lanes:
        runs = 1 + task.terms.verify.checks
        state.lanes.put(Lane(task.lane, state.submission_of(task).key, round_runs=runs))
        state.lanes_of[task.requester] += 1
    return state.lanes[task.lane]


def _admit(
    state: LedgerState, step: Step, task: TaskRecord, lane: Lane, not_before: float = 0
) -> None:
    state.lanes.put(lane).in_market += 1
    state.take_places(task)
    task.in_market = True
    task.attempt += 1
    reservations.open_round(state, task, lane)
    order = order_for(state, task, not_before)
    if not task.auditing:
        step.send("auctioneer", order)
        return
    given = state.fetched.answers[task.number]
    result = answers.executors(task, given)
    recheck = Recheck(
        order=replace(order, is_last_round=True),
        result=result,
        others=[answer for answer in given if answer is not result and answer.is_from_agent],
        seen=[*task.shown, *state.fetched.exposed.get(task.number, ())],
        expected=task.terms.expected,
    )
    step.send("verifier", recheck)


def _is_in_backlog(task: TaskRecord) -> bool:
    return not task.in_market and (task.status == "pending" or task.auditing)


def _leave_market(state: LedgerState, task: TaskRecord, lane: Lane) -> None:
    state.lanes.put(lane).in_market -= 1
    state.free_places(task)
    task.in_market = False
    reservations.close_round(state, task)


def _hold_back(state: LedgerState, task: TaskRecord, lane: Lane) -> None:
    state.lanes.put(lane).backlog += 1
    state.backlog.put(Queued(task.number, task.lane, task.terms.priority))


def _leave_backlog(state: LedgerState, task: TaskRecord, lane: Lane) -> None:
    state.lanes.put(lane).backlog -= 1
    state.backlog.erase(task.number)


def _overflow(state: LedgerState, task: TaskRecord) -> None:
    task.overflows = True
    state.changed(task)
    state.usage_of(task.requester).overflow += 1
    state.backlog.put(Queued(task.number, overflow_key(task.requester), task.terms.priority))


def _leave_overflow(state: LedgerState, task: TaskRecord) -> None:
    task.overflows = False
    state.changed(task)
    state.usage_of(task.requester).overflow -= 1
    state.backlog.erase(task.number)
