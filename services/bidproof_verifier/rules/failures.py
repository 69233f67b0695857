"""A verifier that fails has not voted. This decides whether the task or the agent is at fault."""

from typing import Literal

from bidproof.runtime.leases import CRASHES_TO_ISOLATE, Lease, Lost
from bidproof.runtime.rules import Step
from bidproof.values import storable
from bidproof_verifier.rules.court import Case, Court, Seat
from bidproof_verifier.rules.waiting import has_waited_enough, may_end_for_lack

MAX_RETRIES = 3

# `error`: it said that it cannot do the task. `silence`: it hung, or died.
# `excused`: it asked for time, or other work may have killed it.
Failing = Literal["error", "silence", "excused"]


def count_failure(court: Court, step: Step, lease: Lease, reason: str, how: Failing) -> None:
    case = court.cases[lease.task]
    seat = case.seats[lease.owner]
    note_miss(court, step, case, seat, reported=how == "error")
    if put_last(court, case, seat, reason) > MAX_RETRIES and _is_the_task(
        court, step, case, seat, how
    ):
        case.exhausted.add(seat.owner)
    court.unseat(case, seat.owner)


def take_back(court: Court, step: Step, lost: Lost) -> None:
    step.counted["lease_lost"] += len(lost)
    for lease, reason, crashed, is_in_doubt in lost:
        court.leases.revoke(step, lease)
        how: Failing = "excused" if is_in_doubt or not lease.witnessed else "silence"
        if crashed and lease.witnessed:
            court.cases[lease.task].crashes += 1 if is_in_doubt else CRASHES_TO_ISOLATE
        count_failure(court, step, lease, reason, "error" if lease.ran_alone else how)


def put_last(court: Court, case: Case, seat: Seat, reason: str) -> int:
    """Have all other owners drawn before this one again. Returns how often it has failed."""
    court.cases.put(case).failures[seat.owner] = case.failures.get(seat.owner, 0) + 1
    case.last_failure = storable(reason[:300])
    return case.failures[seat.owner]


def note_miss(court: Court, step: Step, case: Case, seat: Seat, *, reported: bool) -> None:
    if seat.method == "review":
        # The result itself may have broken it. That is known only once others have approved it.
        case.failed_reviews.append(seat)
    else:
        _hold_against(court, step, case, seat, reported=reported)


def note_acceptance(court: Court, step: Step, case: Case) -> None:
    for seat in case.failed_reviews:
        if seat.owner not in case.reviews:
            _hold_against(court, step, case, seat, reported=True)


def note_verdict(court: Court, step: Step, case: Case, seat: Seat) -> None:
    seconds = step.now - seat.drawn_at
    case.slowest_verdict_seconds = max(seconds, case.slowest_verdict_seconds or 0)
    court.conduct(case, seat).note_verdict(seconds)
    if court.is_failing(case, seat.agent):
        court.failing[case.order.scope].remove(seat.agent)
        for waiting in court.summoned[seat.agent].values():
            waiting.seat_of(seat.agent).not_before = step.now


def _hold_against(court: Court, step: Step, case: Case, seat: Seat, *, reported: bool) -> None:
    conduct = court.conduct(case, seat)
    conduct.note_failure(case.number, reported=reported)
    if conduct.is_failing:
        court.failing[case.order.scope].add(seat.agent)
        conduct.rest(step.now, court.tuning.lease_seconds)


def _is_the_task(court: Court, step: Step, case: Case, seat: Seat, how: Failing) -> bool:
    """An agent that fails on everything is as good as away, and the task waits for it."""
    if may_end_for_lack(case):
        return how != "excused" or has_waited_enough(case, step.now)
    if how == "excused":
        return False
    is_failing = court.is_failing(case, seat.agent)
    return not is_failing or (how == "error" and has_waited_enough(case, step.now))
