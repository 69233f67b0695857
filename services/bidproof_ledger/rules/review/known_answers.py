"""A task with a known answer is never disputed: the requester's own answer is right."""

from typing import Any

from bidproof.errors import Invalid
from bidproof.market.messages import Outcome, SignedAnswer
from bidproof.protocol.partial_outputs import whole_output
from bidproof.protocol.tasks import Terms
from bidproof.runtime.core.step import Step
from bidproof_ledger.rows.tasks import TaskRecord
from bidproof_ledger.rules.money import payments
from bidproof_ledger.rules.review import disputes, rulings
from bidproof_ledger.rules.tasks import outcomes
from bidproof_ledger.state import LedgerState

# Delivered as it is, it would put an output of another shape among the results.
_OTHER_SHAPE = (
    "its known answer and the agents' outputs are not both objects. Write it as JSON, or name the "
    'one part that it gives, as in --verify \'{"compare": {"only": ["/label"]}}\''
)


def deliver(state: LedgerState, step: Step, task: TaskRecord) -> None:
    """Accept an agent's answer that matches it, or else the known answer itself.

    The verifier has learned from these answers already. They must have been fetched.
    """
    terms, given = task.terms, state.fetched.answers.get(task.number, [])
    latest = disputes.latest(given)
    is_object = isinstance(terms.expected, dict)
    if latest and all(isinstance(answer.output, dict) != is_object for answer in latest):
        outcomes.fail(state, step, task, "invalid_output", _OTHER_SHAPE)
        return
    right = (a for a in latest if terms.verify.compare.agree(terms.expected, a.output))
    chosen = next(right, None) or rulings.typed(
        state, task, task.requester, _known_output(terms, latest)
    )
    # Or the auctioneer would be told that the round's result was the one accepted.
    outcomes.leave_market(state, step, task)
    payments.count_disputed(state, task, (a for a in given if a.kind == "review"))
    rulings.accept(state, step, task, chosen, "known")


def overruled_the_rest(task: TaskRecord, outcome: Outcome) -> bool:
    """Whether, under `confidence`, an answer that most did not give won for being the known one."""
    against = sum(not vote.agrees for vote in outcome.votes)
    is_outnumbered = 2 * against > len(outcome.votes)
    return task.terms.expected is not None and outcome.confidence == 1 and is_outnumbered


def _known_output(terms: Terms, given: list[SignedAnswer]) -> Any:
    outputs = [answer.output for answer in given]
    try:
        return whole_output(terms.expected, outputs, terms.verify.compare, terms.output_schema)
    except Invalid:
        return terms.expected
