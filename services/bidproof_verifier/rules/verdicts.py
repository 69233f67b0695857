"""A case, from the result that opens it to each verifier's verdict or its loss."""

from bidproof.errors import BidproofError, Conflict, Invalid
from bidproof.replies import Done, Refusal
from bidproof.runtime.answers import inspect
from bidproof.runtime.internal import Check, Closed, Recheck
from bidproof.runtime.rules import Request, Step
from bidproof.work import FailureReport, Offer, Verdict
from bidproof_verifier.rules.absence import note_offer
from bidproof_verifier.rules.asking import tell_verification
from bidproof_verifier.rules.concluding import dismiss_verifiers
from bidproof_verifier.rules.court import Case, Court
from bidproof_verifier.rules.failures import Failing, count_failure, note_verdict, take_back
from bidproof_verifier.rules.labels import author_of
from bidproof_verifier.rules.stragglers import dismiss_the_unneeded

_LEAST_POSTPONEMENT_SECONDS = 0.1


def on_check(court: Court, step: Step, check: Check) -> None:
    order, result = check.order, check.result
    case = _new_case(check)
    if earlier := court.cases.get(order.number):
        for review in list(earlier.reviews.values()):
            court.discard(earlier, review)
        # Only an answer given blind says anything of a later one.
        if earlier.executor in earlier.seen or not order.verify.recomputes:
            court.discard(earlier, earlier.result)
        case.results, case.verdicts = earlier.results, earlier.verdicts
        case.seen = earlier.seen if order.verify.recomputes else set()
        case.learned = earlier.learned
        # Earlier executors were heard only for want of others.
        case.drawn = [o for o in earlier.drawn if o in case.verdicts or o not in case.results]
    case.seen.update(check.seen)
    if order.feedback and order.verify.recomputes:
        case.seen |= {result.owner, *(court.principals[agent].owner for agent in order.shunned)}
    if order.verify.confidence:
        case.is_audited = court.trust.wants_audit(order.scope, author_of(result), step.random)
    court.keep(court.cases.put(case), result)
    court.lessons.expect(order.scope, case.number)
    case.reported = {answer.work for answer in case.kept}


def on_recheck(court: Court, step: Step, recheck: Recheck) -> None:
    case = court.cases.put(_new_case(recheck))
    case.is_recheck, case.seen = True, set(recheck.seen)
    for answer in (*recheck.others, recheck.result):
        court.keep(case, answer)
    case.reported = {answer.work for answer in case.kept}
    case.learned = set(case.reported)
    court.lessons.expect(case.order.scope, case.number)


def on_offer(court: Court, step: Step, request: Request[Offer]) -> None:
    agent, offer = request.sender.name, request.body
    court.roster.hear(agent, offer, step.now)
    note_offer(court, step, agent, offer)
    lost, unheard = court.leases.heartbeat(step, agent, offer, offer.verifications)
    take_back(court, step, lost)
    for lease in unheard:
        tell_verification(court, step, lease)


def on_verdict(court: Court, step: Step, request: Request[Verdict]) -> Done | Refusal:
    lease = court.leases.require(request.sender.name, request.body.work)
    case = court.cases[lease.task]
    verdict = inspect(court, case.order, lease, request)
    if lease.method == "review" and request.body.result_hash != case.result.result_hash:
        verdict = Invalid("the review differs from its request in result_hash")
    uploaded = request.prepared.files if request.prepared else ()
    if missing := [name for name, file in request.body.files.items() if file not in uploaded]:
        verdict = Invalid(f"its file {missing[0]!r} was not uploaded")
    court.leases.release(lease)
    if isinstance(verdict, BidproofError):
        count_failure(court, step, lease, f"{lease.agent} failed: {verdict}", "error")
        return Refusal.of(verdict)
    note_verdict(court, step, case, case.seats[lease.owner])
    court.unseat(case, lease.owner)
    court.keep(case, verdict)
    dismiss_the_unneeded(court, step, case)
    return Done()


def on_failure(court: Court, step: Step, request: Request[FailureReport]) -> Done | Refusal | None:
    report = request.body
    if report.stage != "verification":
        return None
    try:
        lease = court.leases.require(request.sender.name, report.work)
    except Conflict as conflict:
        return Refusal.of(conflict)
    court.leases.release(lease)
    case = court.cases[lease.task]
    court.count_tokens(case.order, lease, report.tokens)
    seat = case.seats[lease.owner]
    ask_again_at = step.now + max(report.retry_after or 0, _LEAST_POSTPONEMENT_SECONDS)
    reason = f"{lease.agent} failed: {report.message}"
    if report.retry_after is None:
        how: Failing = "silence" if report.failure_class == "timeout" else "error"
        count_failure(court, step, lease, reason, how)
    elif ask_again_at > seat.drawn_at + case.order.verify.wait:
        case.starved_since = case.starved_since or seat.drawn_at
        count_failure(court, step, lease, reason, "excused")
    else:
        seat.lease, seat.not_before = None, ask_again_at
        court.summoned[lease.agent][case.number] = case
    return Done()


def on_closed(court: Court, step: Step, closed: Closed) -> None:
    if case := court.cases.get(closed.number):
        dismiss_verifiers(court, step, case)
        court.forget(case)


def _new_case(check: Check) -> Case:
    order = check.order
    return Case(
        order.number,
        order,
        check.result.owner,
        expected=check.expected,
        credits=order.credits,
        runs_left=order.runs,
    )
