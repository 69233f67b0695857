"""The probability of each answer, given who said what."""

from collections.abc import Sequence
from math import exp, log, sqrt

from bidproof_verifier.trust import correlation, rates
from bidproof_verifier.trust.records import Record
from bidproof_verifier.trust.scopes import ScopeStats
from bidproof_verifier.trust.values import Said

# Once agents disagree, the task is hard or someone lies, and no record is taken at its word.
_CONTESTED_ERROR = 0.04
# How many answers a broader rate is worth, in estimating a narrower one.
_PRIOR_ANSWERS = 4.0
_DOUBTED_ROW_ANSWERS = 60
_LEAST_NEWCOMER_ERROR = 0.2
_SUREST = 1 - 1e-9


def flawless(stats: ScopeStats, record: Record) -> float:
    return rates.chance_flawless(*record.evidence(stats.faith), stats.flawless_share)


def error(stats: ScopeStats, record: Record) -> float:
    return rates.error(*record.evidence(stats.faith), flawless(stats, record))


def is_contested(said: Sequence[Said]) -> bool:
    return len({one.label for one in said}) > 1


def beliefs(stats: ScopeStats, said: Sequence[Said], records: Sequence[Record]) -> dict[str, float]:
    """By label. What is missing from a sum of 1 is the chance of an answer not seen yet."""
    if stats.has_few_labels and all(one.label in stats.labels for one in said):
        scores = _among_few(stats, said, records)
        top, unseen = max(scores.values()), 0.0
    else:
        scores = _among_any(stats, said, records)
        top = max(0.0, *scores.values())
        unseen = exp(-top)
    odds = {label: exp(score - top) for label, score in scores.items()}
    total = sum(odds.values()) + unseen
    return {label: min(share / total, _SUREST) for label, share in odds.items()}


def tempered(stats: ScopeStats, belief: float) -> float:
    """Hard tasks mislead many agents at once, so their answers add up to less than they seem."""
    if belief <= 0.5:
        return belief
    return 1 / (1 + exp(stats.independence * log((1 - belief) / belief)))


def _among_any(
    stats: ScopeStats, said: Sequence[Said], records: Sequence[Record]
) -> dict[str, float]:
    """Log odds of each label against all of them being wrong."""
    least_error = _CONTESTED_ERROR * is_contested(said)
    coincidence = -log(stats.collision)
    scores: dict[str, float] = {}
    for one, record, voice in zip(said, records, correlation.voices(said, records), strict=True):
        wrong = max(error(stats, record), least_error)
        evidence = voice * (log((1 - wrong) / wrong) + coincidence)
        scores[one.label] = scores.get(one.label, -coincidence) + evidence
    return scores


def _among_few(
    stats: ScopeStats, said: Sequence[Said], records: Sequence[Record]
) -> dict[str, float]:
    """Log likelihoods of each label, by confusion matrices that lean on those of all agents."""
    faith, contested, labels = stats.faith, is_contested(said), len(stats.labels)
    pooled = {truth: stats.pool.times_said(truth, faith) for truth in stats.labels}
    errors = _errors_among_few(stats, records)
    # With only known answers to go by, there are too few to tell one label's errors from another's.
    row_prior = _PRIOR_ANSWERS + _DOUBTED_ROW_ANSWERS * (1 - faith)
    voices = zip(correlation.voices(said, records), _deference(stats, errors), strict=True)
    scores = stats.log_priors()
    for one, record, overall, (voice, kept) in zip(said, records, errors, voices, strict=True):
        perfect = 0.0 if contested else flawless(stats, record)
        for truth in scores:
            if truth == one.label:
                usual, if_flawless = 1 - overall, 1.0
            else:
                mistakes = sum(pooled[truth].values()) - pooled[truth].get(truth, 0.0)
                share = (pooled[truth].get(one.label, 0.0) + 2) / (mistakes + 2 * (labels - 1))
                usual, if_flawless = overall * share, rates.FLAWLESS_ERROR
            times = record.times_said(truth, faith)
            chance = _leaning(times.get(one.label, 0.0), sum(times.values()), usual, row_prior)
            chance += perfect * (if_flawless - chance)
            chance += _CONTESTED_ERROR * contested * (1 / labels - chance)
            scores[truth] += voice * kept * log(chance)
    return scores


def _errors_among_few(stats: ScopeStats, records: Sequence[Record]) -> list[float]:
    """A newcomer is taken for the average agent, but beats guessing and is not to be trusted."""
    right, wrong = stats.pool.counts(stats.faith)
    guessing = 1 - 1 / len(stats.labels)
    usual = min(
        max(_leaning(wrong, right + wrong, 0.25, 20), _LEAST_NEWCOMER_ERROR), 0.9 * guessing
    )
    counts = [record.counts(stats.faith) for record in records]
    return [_leaning(wrong, right + wrong, usual, _PRIOR_ANSWERS) for right, wrong in counts]


def _deference(stats: ScopeStats, errors: Sequence[float]) -> list[float]:
    """Where majorities mislead, weaker agents give up some of their voice to the best one."""
    faith, others = stats.faith, len(stats.labels) - 1
    skills = [log((1 - wrong) * others / wrong) for wrong in errors]
    # One that is reliably wrong tells something too.
    merits = [max(skill, -0.3 * skill, 1e-3) for skill in skills]
    best = max(merits)
    return [faith + (1 - faith) * sqrt(merit / best) for merit in merits]


def _leaning(times: float, chances: float, usual: float, prior_answers: float) -> float:
    return (times + prior_answers * usual) / (chances + prior_answers)
