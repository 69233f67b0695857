"""A case, from the result that opens it to each verifier's verdict or its loss."""

from bidproof.errors import BidproofError, Conflict, Invalid
from bidproof.market.answer_checks import inspect
from bidproof.market.messages import Check, Closed, Recheck
from bidproof.market.run_monitoring import RunOutcome
from bidproof.protocol.replies import Done, Refusal
from bidproof.protocol.views import TaskError
from bidproof.protocol.work import FailureReport, Offer, Verdict
from bidproof.runtime.core.step import Request, Step
from bidproof_verifier.rules import budget
from bidproof_verifier.rules.absence import note_offer
from bidproof_verifier.rules.failures import (
    Failing,
    count_failure,
    note_unable,
    note_verdict,
    take_back,
)
from bidproof_verifier.rules.labels import author_of
from bidproof_verifier.rules.outcome import dismiss_verifiers
from bidproof_verifier.rules.send_work import tell_verification
from bidproof_verifier.rules.stragglers import dismiss_the_unneeded
from bidproof_verifier.state import Case, VerifierState

_LEAST_POSTPONEMENT_SECONDS = 0.1


def on_check(state: VerifierState, step: Step, check: Check) -> None:
    order, result = check.order, check.result
    case = _new_case(check)
    if earlier := state.cases.get(order.number):
        for review in list(earlier.reviews.values()):
            state.discard(earlier, review)
        case.dropped_credits = earlier.dropped_credits
        # Only an answer given blind says anything of a later one.
        if earlier.executor in earlier.seen or not order.verify.recomputes:
            budget.note_dropped(case, earlier.result)
            state.discard(earlier, earlier.result)
        case.results, case.verdicts = earlier.results, earlier.verdicts
        case.seen = earlier.seen if order.verify.recomputes else set()
        case.learned = earlier.learned
        # Earlier executors were heard only for want of others.
        case.drawn = [o for o in earlier.drawn if o in case.verdicts or o not in case.results]
    elif order.earlier and not order.verify.confidence:
        case.drawn = list(order.earlier.drawn)
    case.seen.update(check.seen)
    if order.feedback and order.verify.recomputes:
        case.seen |= {result.owner, *(state.principals[agent].owner for agent in order.gave_back)}
    if order.verify.confidence:
        case.is_audited = state.trust.wants_audit(order.scope, author_of(result), step.random)
    state.keep(state.cases.put(case), result)
    state.lessons.expect(order.scope, case.number)
    case.reported = {answer.work for answer in case.kept}


def on_recheck(state: VerifierState, step: Step, recheck: Recheck) -> None:
    case = state.cases.put(_new_case(recheck))
    case.is_recheck, case.seen = True, set(recheck.seen)
    for answer in (*recheck.others, recheck.result):
        state.keep(case, answer)
    case.reported = {answer.work for answer in case.kept}
    case.learned = set(case.reported)
    state.lessons.expect(case.scope, case.number)


def on_offer(state: VerifierState, step: Step, request: Request[Offer]) -> None:
    agent, offer = request.sender.name, request.body
    state.roster.hear(agent, offer, step.now)
    note_offer(state, step, agent, offer)
    lost, unheard = state.leases.heartbeat(step, agent, offer, offer.verifications)
    take_back(state, step, lost)
    for lease in unheard:
        tell_verification(state, step, lease)


def on_verdict(state: VerifierState, step: Step, request: Request[Verdict]) -> Done | Refusal:
    lease = state.leases.require(request.sender.name, request.body.work)
    case = state.cases[lease.task]
    verdict = inspect(state, case.order, lease, request)
    if lease.method == "review" and request.body.result_hash != case.result.result_hash:
        verdict = Invalid("the review differs from its request in result_hash")
    uploaded = request.prepared.files if request.prepared else ()
    if missing := [name for name, file in request.body.files.items() if file not in uploaded]:
        verdict = Invalid(f"its file {missing[0]!r} was not uploaded")
    outcome: RunOutcome = "invalid" if isinstance(verdict, BidproofError) else "answered"
    state.leases.release(step, lease, outcome, request.body)
    if isinstance(verdict, BidproofError):
        count_failure(state, step, lease, f"{lease.agent} failed: {verdict}", "error")
        return Refusal.of(verdict)
    note_verdict(state, step, case, case.seats[lease.owner], is_timed=not verdict.reused)
    state.unseat(case, lease.owner)
    state.keep(case, verdict)
    dismiss_the_unneeded(state, step, case)
    return Done()


def on_failure(
    state: VerifierState, step: Step, request: Request[FailureReport]
) -> Done | Refusal | None:
    report = request.body
    if report.stage != "verification":
        return None
    try:
        lease = state.leases.require(request.sender.name, report.work)
    except Conflict as conflict:
        return Refusal.of(conflict)
    state.leases.release(step, lease, "given_back", report)
    case = state.cases[lease.task]
    state.count_failure(case.order, lease, report, is_first=lease.agent not in case.gave_back)
    case.gave_back.add(lease.agent)
    seat = case.seats[lease.owner]
    ask_again_at = step.now + max(report.retry_after or 0, _LEAST_POSTPONEMENT_SECONDS)
    reason = f"{lease.agent} failed: {report.message}"
    if report.cannot_do:
        error = TaskError(failure_class=report.failure_class, message=report.message)
        note_unable(state, step, lease, error)
    elif lease.agent in state.roster.offering(lease.capability, stopped=True):
        state.unseat(case, seat.owner)
    elif report.retry_after is None:
        how: Failing = "silence" if report.failure_class == "timeout" else "error"
        count_failure(state, step, lease, reason, how)
    elif ask_again_at > seat.drawn_at + case.order.verify.wait:
        case.lacking_since = case.lacking_since or seat.drawn_at
        count_failure(state, step, lease, reason, "excused")
    else:
        seat.lease, seat.not_before, seat.postponed = None, ask_again_at, report.message[:300]
        state.drawn_not_sent[lease.agent][case.number] = case
    return Done()


def on_closed(state: VerifierState, step: Step, closed: Closed) -> None:
    if case := state.cases.get(closed.number):
        dismiss_verifiers(state, step, case)
        state.forget(case)


def _new_case(check: Check) -> Case:
    order = check.order
    return Case(
        order.number,
        order,
        check.result.owner,
        expected=check.expected,
        credits=order.credits,
        runs_left=order.runs,
        may_end_at_once=bool(order.unable),
    )
