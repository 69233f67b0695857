"""Which of the answers given should lead, where majorities mislead.

Records count each agent by itself, so several weak agents with one blind spot outweigh a strong
one. An agent's sway is fitted beside the others', by logistic regression on contested known
answers, and so measures only what it adds to them.
"""

from collections.abc import Mapping, Sequence
from math import exp, log

from bidproof_verifier.trust.records import Record
from bidproof_verifier.trust.values import Said

# What the records' own verdict, and each agent's vote, count for before anything is fitted.
_BELIEF_WEIGHT = 0.07
_VOTE_WEIGHT = 0.12
_PRIOR_PRECISION = 10.0
# So that a sway can still follow an agent that changes.
_MOST_PRECISION = 50.0
_LEAST_BELIEF = 1e-9


def vote(record: Record) -> float:
    """Below zero for an agent whose answer is a sign that the others' is right."""
    return _VOTE_WEIGHT + record.sway


def scores(
    beliefs: Mapping[str, float], said: Sequence[Said], records: Sequence[Record], faith: float
) -> dict[str, float]:
    """By label given. With full faith in agreement, these are the logarithms of the beliefs."""
    fitted = min(1.5 * (1 - faith), 1.0)
    weight = 1 - fitted * (1 - _BELIEF_WEIGHT)
    by_label = {one.label: weight * log(beliefs[one.label] + _LEAST_BELIEF) for one in said}
    for one, record in zip(said, records, strict=True):
        by_label[one.label] += fitted * vote(record)
    return by_label


def fit(
    beliefs: Mapping[str, float], said: Sequence[Said], records: Sequence[Record], truth: str
) -> None:
    """One Newton step for each agent, damped since all of them take it at once."""
    by_label = scores(beliefs, said, records, faith=0.0)
    if len(by_label) < 2 or truth not in by_label:
        return
    top = max(by_label.values())
    total = sum(exp(score - top) for score in by_label.values())
    chances = [exp(by_label[one.label] - top) / total for one in said]
    damping = 1 + sum(
        chance * (1 - chance) / (_PRIOR_PRECISION + record.sway_precision)
        for chance, record in zip(chances, records, strict=True)
    )
    for one, record, chance in zip(said, records, chances, strict=True):
        precision = _PRIOR_PRECISION + record.sway_precision
        record.sway += ((one.label == truth) - chance) / precision / damping
        gained = record.sway_precision + chance * (1 - chance) / damping
        record.sway_precision = min(gained, _MOST_PRECISION)
