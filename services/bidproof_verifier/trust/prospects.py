"""Whether more answers to a task on hard work are worth buying."""

from collections.abc import Callable, Sequence
from heapq import nsmallest

from bidproof.protocol.tasks import Verify
from bidproof_verifier.trust import probability, support, sway
from bidproof_verifier.trust.records import Record
from bidproof_verifier.trust.scopes import ScopeStats
from bidproof_verifier.trust.values import Said, Witness

# Support at which further answers hardly ever change which one leads.
_SETTLED = 0.985
# With more agents than this left to ask, they are taken to be able to change anything.
_MOST_SUPPOSED = 6


def could_change(
    stats: ScopeStats,
    said: Sequence[Said],
    lead: support.Lead,
    unheard: Sequence[Witness],
    verify: Verify,
    record_of: Callable[[Witness], Record],
) -> bool:
    """Whether the agents left could bring the task to its target, or another answer ahead."""
    assert verify.confidence is not None
    is_in_reach = stats.calibration.best() >= verify.confidence
    is_open = lead.support < _SETTLED
    room = verify.max_verifiers + 1 - len(said)
    if min(room, len(unheard)) > _MOST_SUPPOSED or not (is_in_reach or is_open):
        return is_in_reach or is_open

    def lead_if(others: Sequence[Witness], label: str) -> support.Lead:
        supposed = [*said, *(Said(witness, label) for witness in others)]
        return support.lead(stats, supposed, [record_of(one.witness) for one in supposed])

    best = nsmallest(room, unheard, key=lambda other: probability.error(stats, record_of(other)))
    if is_in_reach and stats.confidence(lead_if(best, lead.label).support) >= verify.confidence:
        return True
    helpful = [witness for witness in best if sway.vote(stats, record_of(witness)) > 0]
    return is_open and lead_if(helpful, lead.rival).label != lead.label
