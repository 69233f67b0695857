"""The leading answer to a task, and how well the answers support it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bidproof_verifier.trust import probability, sway, update
from bidproof_verifier.trust.fallibility import FALLIBLE_ERROR
from bidproof_verifier.trust.records import Record
from bidproof_verifier.trust.scopes import ScopeStats
from bidproof_verifier.trust.values import Said

_ANSWERS_TO_STAND_ALONE = 15
# No answer has this label.
_ANY_OTHER = ""


class Lead(NamedTuple):
    """`support` is the probability of `label` if the agents do not all share a mistake."""

    label: str
    support: float
    rival: str


def is_new(stats: ScopeStats, record: Record) -> bool:
    right, _ = record.evidence(stats.faith)
    return right < _ANSWERS_TO_STAND_ALONE


def lead(stats: ScopeStats, said: Sequence[Said], records: Sequence[Record]) -> Lead:
    beliefs = probability.beliefs(stats, said, records)
    scores = sway.scores(stats, beliefs, said, records, stats.faith if stats.is_hard else 1.0)
    label, *others = sorted(scores, key=scores.__getitem__, reverse=True)
    belief = beliefs.pop(label)
    rival = others[0] if others else max(beliefs, key=beliefs.__getitem__, default=_ANY_OTHER)
    if len({one.witness.owner for one in said}) > 1:
        return Lead(label, probability.tempered(stats, belief), rival)
    return Lead(label, belief if _may_stand_alone(stats, records[0]) else min(belief, 0.5), rival)


def _may_stand_alone(stats: ScopeStats, record: Record) -> bool:
    """Not a newcomer, however common its label. Nor while only checks can tell if work is hard."""
    is_unclear = not stats.is_hard and stats.contested > FALLIBLE_ERROR * stats.compared
    return not is_new(stats, record) and (not is_unclear or update.is_trusted(stats, record))


def leads(stats: ScopeStats, said: Sequence[Said], records: Sequence[Record]) -> Iterator[Lead]:
    """As it stood after each answer."""
    return (lead(stats, said[:count], records[:count]) for count in range(1, len(said) + 1))
