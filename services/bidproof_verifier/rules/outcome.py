"""How a case ends."""

from typing import Any

from bidproof.market.messages import Assembly, Outcome, Vote
from bidproof.protocol import consensus
from bidproof.protocol.assembly import with_supported_parts
from bidproof.protocol.json_values import canonical
from bidproof.runtime.core.step import Step
from bidproof_verifier.rules.next_round import all_missed_the_known_answer
from bidproof_verifier.rules.reputation import doubts_known_answer, learn
from bidproof_verifier.rules.votes import earlier_results, in_order, votes
from bidproof_verifier.state import Case, VerifierState

UNEXPECTED = "the answer differs from the expected output"


def conclude(state: VerifierState, step: Step, case: Case, status: str, **outcome: Any) -> None:
    if status == "rejected" and all_missed_the_known_answer(case):
        status = "disputed"
    if status == "rejected" and case.order.is_last_round:
        status = "disputed"
        outcome["message"] += f", in round {case.order.brief.round}, the last"
    # Before the last round only a known answer tells who was right, and only if it is believed.
    is_told = case.expected is not None and not doubts_known_answer(state, case)
    is_whole_answer = case.order.verify.recomputes and not case.order.verify.compare.by_field
    if is_whole_answer and (status != "rejected" or is_told):
        learn(state, step, case)
    # A recheck that upholds a result leaves it as it is.
    if status == "accepted" and (not case.is_recheck or "winner" in outcome):
        outcome["assembly"] = _with_supported_parts(case)
    earlier = [] if case.order.verify.confidence else earlier_results(case)
    report(state, step, case, status, votes=votes(case), earlier=earlier, **outcome)


def report(state: VerifierState, step: Step, case: Case, status: str, **outcome: Any) -> None:
    """Tell the ledger, and stop all work on the case."""
    outcome |= {
        "status": status,
        "rule": consensus.RULE,
        "unable": case.order.unable,
        "verdicts": [answer for answer in case.kept if answer.work not in case.reported],
    }
    step.counted["verdict"] += len(outcome["votes"])
    step.counted["disagreement"] += sum(not vote.agrees for vote in outcome["votes"])
    step.send("ledger", Outcome(number=case.number, attempt=case.order.attempt, **outcome))
    dismiss_verifiers(state, step, case)
    if status == "rejected":
        state.cases.put(case).is_open = False
        case.rejected_at = step.now
    else:
        state.forget(case)


def dismiss_verifiers(state: VerifierState, step: Step, case: Case) -> None:
    for seat in list(case.seats.values()):
        state.dismiss(step, case, seat)


def _with_supported_parts(case: Case) -> Assembly | None:
    """None if that is the result as it stands. A reviewer's approval is of that very result."""
    verify, result = case.order.verify, case.result
    if verify.reviews or not verify.compare.leaves_parts_out:
        return None
    output = with_supported_parts(in_order(case), verify.compare, case.order.brief.output_schema)
    if canonical(output) == canonical(result.output):
        return None
    executor = Vote.on(result.output, result.files, result, verify.compare)
    return Assembly(output=output, files=result.files, executor=executor)
