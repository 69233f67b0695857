"""A verifier that fails has not voted. This decides whether the task or the agent is at fault."""

from typing import Literal

from msgspec.structs import replace

from bidproof.market.leases import CRASHES_TO_ISOLATE, Lease, Lost
from bidproof.protocol.json_values import storable
from bidproof.protocol.views import TaskError
from bidproof.runtime.core.step import Step
from bidproof_verifier.rules.shortage import has_waited_enough, may_end_for_lack
from bidproof_verifier.state import Case, Seat, VerifierState

MAX_RETRIES = 3

# `error`: it said that it cannot do the task. `silence`: it hung, or died.
# `excused`: it asked for time, or other work may have killed it.
Failing = Literal["error", "silence", "excused"]


def count_failure(
    state: VerifierState, step: Step, lease: Lease, reason: str, how: Failing
) -> None:
    case = state.cases[lease.task]
    seat = case.seats[lease.owner]
    note_miss(state, step, case, seat, reported=how == "error")
    if put_last(state, case, seat, reason) > MAX_RETRIES and _is_the_task(
        state, step, case, seat, how
    ):
        case.exhausted.add(seat.owner)
    state.unseat(case, seat.owner)


def note_unable(state: VerifierState, step: Step, lease: Lease, error: TaskError) -> None:
    """Ask this agent no more. A review is of one result, so that holds only for this round."""
    case = state.cases[lease.task]
    seat = case.seats[lease.owner]
    note_miss(state, step, case, seat, reported=True)
    put_last(state, case, seat, f"{lease.agent} cannot do it: {error.message}")
    if lease.method == "review":
        case.unable_reviewers.add(lease.agent)
        case.refused_reviews[lease.agent] = error.message
    else:
        unable = case.order.unable | {lease.agent: error}
        case.order = replace(case.order, unable=unable)
    case.may_end_at_once = True
    state.unseat(case, seat.owner)


def take_back(state: VerifierState, step: Step, lost: Lost) -> None:
    step.counted["lease_lost"] += len(lost)
    for lease, reason, crashed, is_in_doubt in lost:
        state.leases.revoke(step, lease, "lost")
        how: Failing = "excused" if is_in_doubt or not lease.witnessed else "silence"
        if crashed and lease.witnessed:
            state.cases[lease.task].crashes += 1 if is_in_doubt else CRASHES_TO_ISOLATE
        count_failure(state, step, lease, reason, "error" if lease.ran_alone else how)


def put_last(state: VerifierState, case: Case, seat: Seat, reason: str) -> int:
    """Have all other owners drawn before this one again. Returns how often it has failed."""
    state.cases.put(case).failures[seat.owner] = case.failures.get(seat.owner, 0) + 1
    case.last_failure = storable(reason[:600])
    return case.failures[seat.owner]


def note_miss(state: VerifierState, step: Step, case: Case, seat: Seat, *, reported: bool) -> None:
    if seat.method == "review":
        # The result itself may have broken it. That is known only once others have approved it.
        case.failed_reviews.append(seat)
    else:
        _hold_against(state, step, case, seat, reported=reported)


def note_acceptance(state: VerifierState, step: Step, case: Case) -> None:
    for seat in case.failed_reviews:
        if seat.owner not in case.reviews:
            _hold_against(state, step, case, seat, reported=True)


def note_verdict(
    state: VerifierState, step: Step, case: Case, seat: Seat, *, is_timed: bool
) -> None:
    """A reused answer is not timed, or every agent that really works would seem slow."""
    seconds = step.now - seat.drawn_at if is_timed else None
    if seconds is not None:
        case.slowest_verdict_seconds = max(seconds, case.slowest_verdict_seconds or 0)
    state.conduct(case, seat).note_verdict(seconds)
    if state.is_failing(case, seat.agent):
        state.failing[case.scope].remove(seat.agent)
        for waiting in state.drawn_not_sent[seat.agent].values():
            waiting.seat_of(seat.agent).not_before = step.now


def _hold_against(
    state: VerifierState, step: Step, case: Case, seat: Seat, *, reported: bool
) -> None:
    conduct = state.conduct(case, seat)
    conduct.note_failure(case.number, reported=reported)
    if conduct.is_failing:
        state.failing[case.scope].add(seat.agent)
        conduct.rest(step.now, state.tuning.lease_seconds)


def _is_the_task(state: VerifierState, step: Step, case: Case, seat: Seat, how: Failing) -> bool:
    """An agent that fails on everything is as good as away, and the task waits for it."""
    if may_end_for_lack(case):
        return how != "excused" or has_waited_enough(case, step.now)
    if how == "excused":
        return False
    is_failing = state.is_failing(case, seat.agent)
    return not is_failing or (how == "error" and has_waited_enough(case, step.now))
