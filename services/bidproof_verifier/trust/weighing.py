"""The probability of each answer, given who said what."""

from collections.abc import Sequence
from math import exp, log

from bidproof_verifier.trust import kinship, rates
from bidproof_verifier.trust.fields import Field
from bidproof_verifier.trust.records import Record
from bidproof_verifier.trust.values import Said

# Once agents disagree, the task is hard or someone lies, and no record is taken at its word.
_CONTESTED_ERROR = 0.05
# How many answers an agent's overall rate is worth, in judging how it treats one label.
_ROW_PRIOR = 4.0
_LEAST_LABEL_SHARE = 0.03
_SUREST = 1 - 1e-9


def flawless(field: Field, record: Record) -> float:
    return rates.chance_flawless(*record.counts(field.faith), field.flawless_share)


def error(field: Field, record: Record) -> float:
    chance = flawless(field, record)
    fallible = rates.fallible_error(*record.counts(field.faith))
    return chance * rates.FLAWLESS_ERROR + (1 - chance) * fallible


def beliefs(field: Field, said: Sequence[Said], records: Sequence[Record]) -> dict[str, float]:
    """By label. What is missing from a sum of 1 is the chance of an answer not seen yet."""
    contested = any(one.label != said[0].label for one in said)
    voices = kinship.voices(said, records)
    if field.has_few_labels and all(one.label in field.labels for one in said):
        scores, unseen = _among_few(field, said, records, voices, contested), None
    else:
        scores, unseen = _among_any(field, said, records, voices, contested), 0.0
    top = max(*scores.values(), unseen or 0.0) if unseen is not None else max(scores.values())
    odds = {label: exp(score - top) for label, score in scores.items()}
    total = sum(odds.values()) + (0.0 if unseen is None else exp(unseen - top))
    return {label: min(share / total, _SUREST) for label, share in odds.items()}


def _among_any(
    field: Field,
    said: Sequence[Said],
    records: Sequence[Record],
    voices: Sequence[float],
    contested: bool,
) -> dict[str, float]:
    """Log odds of each label against all of them being wrong."""
    coincidence = -log(field.collision)
    scores: dict[str, float] = {}
    for one, record, voice in zip(said, records, voices, strict=True):
        wrong = max(error(field, record), _CONTESTED_ERROR * contested)
        evidence = voice * (log((1 - wrong) / wrong) + coincidence)
        scores[one.label] = scores.get(one.label, -coincidence) + evidence
    return scores


def _among_few(
    field: Field,
    said: Sequence[Said],
    records: Sequence[Record],
    voices: Sequence[float],
    contested: bool,
) -> dict[str, float]:
    """Log likelihoods of each label, by each agent's confusion matrix."""
    faith, total, others = field.faith, sum(field.labels.values()), len(field.labels) - 1
    scores = {
        label: log((count + 5) / (total + 5 * len(field.labels)) + _LEAST_LABEL_SHARE)
        for label, count in field.labels.items()
    }
    for one, record, voice in zip(said, records, voices, strict=True):
        wrong = rates.fallible_error(*record.counts(faith))
        perfect = 0.0 if contested else flawless(field, record)
        noise = _CONTESTED_ERROR * contested
        for truth in scores:
            is_right = truth == one.label
            times = record.times_said(truth, faith)
            usual = 1 - wrong if is_right else wrong / others
            chance = (times.get(one.label, 0.0) + _ROW_PRIOR * usual) / (
                sum(times.values()) + _ROW_PRIOR
            )
            chance += perfect * ((1.0 if is_right else rates.FLAWLESS_ERROR) - chance)
            chance += noise * (0.5 - chance)
            scores[truth] += voice * log(chance)
    return scores
