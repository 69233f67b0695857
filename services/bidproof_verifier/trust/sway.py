"""Which of the answers given should lead, where majorities mislead.

Records count each agent by itself, so several weak agents with one blind spot outweigh a strong
one. An agent's sway is fitted beside the others', by logistic regression on contested known
answers, and so measures only what it adds to them.
"""

from collections.abc import Mapping, Sequence
from math import exp, log

from bidproof_verifier.trust.records import Record
from bidproof_verifier.trust.scopes import ScopeStats
from bidproof_verifier.trust.values import Said

# What the records' own verdict, and each agent's vote, count for before anything is fitted.
_BELIEF_WEIGHT = 0.07
_VOTE_WEIGHT = 0.12
# Beliefs count echoes as witnesses, which drowns out how common each label is. This restores it.
_COMMONNESS_WEIGHT = 0.35
_PRIOR_TIMES = 150
# Few known answers are contested, so the fit starts from how much better than usual an agent does.
_SKILL_WEIGHT = 0.6
_PRIOR_ANSWERS = 20
_PRIOR_PRECISION = 40.0
# So that a sway can still follow an agent that changes.
_MOST_PRECISION = 50.0
# The loss of faith in agreement at which the fitted weights alone decide.
_DOUBT_TO_FIT = 0.25
_LEAST_BELIEF = 1e-9


def vote(stats: ScopeStats, record: Record) -> float:
    """Below zero for an agent whose answer is a sign that the others' is right."""
    pool = stats.pool
    usual = (pool.known_right + 1) / (pool.known_right + pool.known_wrong + 2)
    right = record.known_right / usual + _PRIOR_ANSWERS
    wrong = record.known_wrong / (1 - usual) + _PRIOR_ANSWERS
    return _VOTE_WEIGHT + _SKILL_WEIGHT * log(right / wrong) + record.sway


def scores(
    stats: ScopeStats,
    beliefs: Mapping[str, float],
    said: Sequence[Said],
    records: Sequence[Record],
    faith: float,
) -> dict[str, float]:
    """By label given. With full faith in agreement, these are the logarithms of the beliefs."""
    fitted = min((1 - faith) / _DOUBT_TO_FIT, 1.0)
    weight = 1 - fitted * (1 - _BELIEF_WEIGHT)
    by_label = {one.label: weight * log(beliefs[one.label] + _LEAST_BELIEF) for one in said}
    if fitted and stats.has_few_labels and by_label.keys() <= stats.labels.keys():
        for label in by_label:
            by_label[label] += (
                fitted * _COMMONNESS_WEIGHT * log(stats.times_known(label) + _PRIOR_TIMES)
            )
    for one, record in zip(said, records, strict=True):
        by_label[one.label] += fitted * vote(stats, record)
    return by_label


def fit(
    stats: ScopeStats,
    beliefs: Mapping[str, float],
    said: Sequence[Said],
    records: Sequence[Record],
    truth: str,
) -> None:
    """One Newton step for each agent, damped since all of them take it at once."""
    by_label = scores(stats, beliefs, said, records, faith=0.0)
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
